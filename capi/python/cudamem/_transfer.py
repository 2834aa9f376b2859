"""Copies between host and GPU at close to the speed of the link."""

import ctypes
import mmap
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ._arrays import Array, inspect
from ._native import check, library

_HUGE_PAGE = 2 << 20


def upload(source: Any, out: Any = None, *, device: Any = None) -> Any:
    """Copies a CPU tensor or a NumPy array to a GPU, in the order of the current stream.

    It fills `out`, a CUDA tensor or a CuPy array of the same shape and type, and returns that.
    Without one, a tensor gives a new tensor and an array a new CuPy array, on `device` or the
    current GPU. `source` can be changed as soon as it returns.
    """
    host = inspect(source, "source")
    if host.device is not None:
        raise ValueError("source is on a GPU already; upload takes host memory")
    if out is None:
        out = _new_on_gpu(host, device)
    elif device is not None:
        raise ValueError("pass either out or device, not both")
    gpu = inspect(out, "out")
    if gpu.device is None:
        raise ValueError("out is in host memory; upload needs a CUDA tensor or a CuPy array")
    _copy(library.cudamem_upload, gpu, host, gpu)
    return out


def download(source: Any, out: Any = None) -> Any:
    """Copies a CUDA tensor or a CuPy array to the host, after the current stream's work, and waits.

    It fills `out`, a CPU tensor or a NumPy array of the same shape and type, and returns that.
    Without one, a tensor gives a new tensor and an array a new NumPy array.
    """
    gpu = inspect(source, "source")
    if gpu.device is None:
        raise ValueError("source is in host memory already; download takes GPU memory")
    if out is None:
        out = _new_on_host(gpu)
    host = inspect(out, "out")
    if host.device is not None:
        raise ValueError("out is on a GPU; download needs a CPU tensor or a NumPy array")
    if not host.is_tensor and not out.flags.writeable:
        raise ValueError("out is read-only")
    _copy(library.cudamem_download, host, gpu, gpu)
    return out


def _copy(function: Any, out: Array, source: Array, gpu: Array) -> None:
    shapes = [tuple(array.value.shape) for array in (source, out)]
    if shapes[0] != shapes[1]:
        raise ValueError(f"source has the shape {shapes[0]}, and out {shapes[1]}")
    if source.dtype != out.dtype:
        raise TypeError(f"source has the type {source.dtype}, and out {out.dtype}; convert first")
    with _selected(gpu):
        to, values = out.plain_room(), source.plain()
        size, stream = to.value.nbytes, gpu.current_stream()
        check(function(gpu.device, to.address, values.address, size, stream))
        out.take_values(to)


def _selected(gpu: Array) -> AbstractContextManager[Any]:
    """CuPy works only on the current device."""
    return nullcontext() if gpu.is_tensor else gpu.value.device


def cuda_device(device: Any) -> Any:
    """As a `torch.device`; None is the current one."""
    import torch

    is_number = isinstance(device, int)
    chosen = torch.device("cuda", device) if device is None or is_number else torch.device(device)
    if chosen.type != "cuda":
        raise ValueError(f"device must be a CUDA GPU, not {chosen}")
    return chosen


def _new_on_gpu(host: Array, device: Any) -> Any:
    shape, dtype = host.value.shape, host.value.dtype
    if host.is_tensor:
        return sys.modules["torch"].empty(shape, dtype=dtype, device=cuda_device(device))
    import cupy

    with cupy.cuda.Device(device):
        return cupy.empty(shape, dtype.newbyteorder("="))


def _new_on_host(gpu: Array) -> Any:
    shape, dtype = gpu.value.shape, gpu.value.dtype
    if not gpu.is_tensor:
        return sys.modules["numpy"].empty(shape, dtype)
    tensor = sys.modules["torch"].empty(shape, dtype=dtype, device="cpu")
    # Page faults take most of the time of a first write. NumPy asks for huge pages by itself.
    start = -(-tensor.data_ptr() // _HUGE_PAGE) * _HUGE_PAGE
    size = (tensor.data_ptr() + tensor.nbytes) // _HUGE_PAGE * _HUGE_PAGE - start
    if size > 0:
        advise = ctypes.CDLL(None).madvise
        advise(ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
    return tensor
