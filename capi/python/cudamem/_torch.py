"""Plugs the shared allocators into PyTorch."""

import ctypes
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from . import _backend
from ._native import address_of, get_library

_LOST = (
    "memory statistics, cudnn.benchmark, OutOfMemoryError, set_per_process_memory_fraction, "
    "shared graph pools, reduce-overhead mode, MemPool, snapshots and CUDA IPC"
)
_installing = threading.Lock()


def use_in_torch() -> None:
    """Makes PyTorch allocate from the shared allocators. Call it before the first CUDA tensor.

    The first call compiles a backend for the installed PyTorch. If that fails, it warns, and
    PyTorch's C hooks are used, which do less. A later call does nothing.
    """
    with _installing:
        _install()


@cache
def _install() -> ctypes.CDLL | None:
    """Gives the backend, or None if the hooks are in use."""
    import torch

    if torch.version.cuda is None:
        raise RuntimeError(f"cudamem: PyTorch {torch.__version__} was built without CUDA")
    try:
        backend = _backend.load()
    except _backend.BuildError as error:
        message = f"cudamem cannot build its PyTorch backend, so these will not work: {_LOST}."
        warnings.warn(f"{message} The reason: {error}", RuntimeWarning, stacklevel=3)
        _install_hooks()
        return None
    backend.cudamem_backend_install.restype = ctypes.c_char_p
    if reason := backend.cudamem_backend_install():
        raise RuntimeError(f"cudamem: {reason.decode()}")
    return backend


def _install_hooks() -> None:
    from torch.cuda import is_initialized, memory

    if is_initialized():
        raise RuntimeError("cudamem: PyTorch has used a GPU already; call use_in_torch() earlier")
    hooks = ("cudamem_torch_allocate", "cudamem_torch_free")
    allocator = memory.CUDAPluggableAllocator(get_library(), *hooks)
    allocator.allocator().set_record_stream_fn(address_of("cudamem_torch_record_stream"))
    allocator.allocator().set_reset_fn(address_of("cudamem_torch_empty_cache"))
    memory.change_current_allocator(allocator)


@contextmanager
def shareable() -> Iterator[None]:
    """Tensors that this thread makes on the current GPU inside the block can go to other processes.

    They come from `cudaMalloc`, outside the pool and its limit. Where PyTorch has its own
    allocator, this does nothing.
    """
    import torch

    if not _install.cache_info().currsize:
        yield
        return
    torch.cuda.init()
    with torch.cuda.use_mem_pool(torch.cuda.MemPool(_plain_allocator())):
        yield


@cache
def _plain_allocator() -> Any:
    from torch.cuda import memory

    backend = _install()
    if backend is None:
        raise RuntimeError("cudamem: shareable() needs the PyTorch backend, which was not built")
    hooks = ("cudamem_backend_allocate_plainly", "cudamem_backend_free_plainly")
    return memory.CUDAPluggableAllocator(backend._name, *hooks).allocator()
