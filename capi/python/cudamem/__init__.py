"""One pool of GPU memory for PyTorch, CuPy and C++, and fast transfers; see docs/python.md.

>>> import cudamem
>>> cudamem.statistics().used
0
"""

from ._cupy import use_in_cupy
from ._native import get_include, get_library
from ._native import library as _library  # noqa: F401
from ._pool import Statistics, configure, record_trace, resume, statistics, suspend, trim
from ._safetensors import load_safetensors
from ._torch import shareable, use_in_torch
from ._transfer import download, upload

__all__ = [
    "Statistics",
    "configure",
    "download",
    "get_include",
    "get_library",
    "load_safetensors",
    "record_trace",
    "resume",
    "shareable",
    "statistics",
    "suspend",
    "trim",
    "upload",
    "use_in_cupy",
    "use_in_torch",
]

# Pickles name the class by this, so they do not depend on the package's layout.
Statistics.__module__ = __name__
