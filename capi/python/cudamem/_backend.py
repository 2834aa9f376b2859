"""Finds the PyTorch backend in the cache, or has it compiled."""

import ctypes
import hashlib
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from ._native import get_include, get_library

_HERE = Path(__file__).absolute().parent
# Compilers print pages for one mistake.
_LINES_SHOWN = 6


class BuildError(Exception):
    """Why there is no backend."""


def load() -> ctypes.CDLL:
    sources = sorted(path for path in (_HERE / "backend").iterdir() if path.is_file())
    sources.append(Path(get_include(), "cudamem.h"))
    cached = _cache_folder() / f"{_fingerprint(sources)}.so"
    with suppress(OSError):
        return ctypes.CDLL(str(cached))
    # Each process builds in a folder of its own, so none waits for a lock that a dead one has left.
    try:
        with tempfile.TemporaryDirectory(prefix="cudamem-") as folder:
            built = _build(sources, Path(folder))
            # Without a cache that can be written, the next process builds again.
            with suppress(OSError):
                _store(built, cached)
                return ctypes.CDLL(str(cached))
            return ctypes.CDLL(str(built))
    except OSError as error:
        raise BuildError(error) from error


def _cache_folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    extensions = os.environ.get("TORCH_EXTENSIONS_DIR") or Path(caches, "torch_extensions")
    return Path(extensions, "cudamem").absolute()


def _fingerprint(sources: list[Path]) -> str:
    import torch

    build = (torch.__version__, torch.version.git_version, torch.version.cuda, torch.__file__)
    digest = hashlib.sha256(repr((build, platform.machine(), platform.libc_ver())).encode())
    for source in sources:
        digest.update(source.read_bytes())
    return digest.hexdigest()[:32]


def _build(sources: list[Path], folder: Path) -> Path:
    """Compiles in another process, since importing PyTorch's loader can start CUDA."""
    for source in sources:
        shutil.copy(source, folder)
    (folder / "libcudamem.so").symlink_to(get_library())
    paths = os.environ.get("PATH", os.defpath)
    # A virtual environment that was not activated has its ninja off the PATH.
    if importlib.util.find_spec("ninja"):
        paths += os.pathsep + importlib.import_module("ninja").BIN_DIR
    modules = os.pathsep.join(os.path.abspath(path) for path in sys.path)
    result = subprocess.run(
        [sys.executable, "build.py"],
        cwd=folder,
        env={**os.environ, "PATH": paths, "PYTHONPATH": modules},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
    )
    if result.returncode:
        lines = result.stderr.strip().splitlines() or [f"status {result.returncode}"]
        causes = [line for line in lines if " error: " in line or "not found" in line]
        raise BuildError("\n".join(causes[:_LINES_SHOWN] or lines[-_LINES_SHOWN:]))
    return folder / "cudamem_backend.so"


def _store(built: Path, cached: Path) -> None:
    """Other processes see the file whole or not at all."""
    cached.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cached.parent) as folder:
        os.replace(shutil.copy(built, folder), cached)
