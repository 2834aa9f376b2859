"""Plugs the shared allocators into CuPy."""

import ctypes
import gc
from typing import Any, NoReturn

from ._native import OUT_OF_MEMORY, address_of, error_of, library
from ._pool import statistics


def use_in_cupy() -> None:
    """Makes CuPy allocate from the shared allocators from now on, on its current stream."""
    from cupy.cuda import memory

    hooks = address_of("cudamem_internal_cupy_allocate"), address_of("cudamem_cupy_free")
    try_allocate = memory.CFunctionAllocator(_current_stream_function(), *hooks, library).malloc

    # CuPy before 14.1 cannot pass on an error from a C function, so a null pointer is caught here.
    def allocate(size: int) -> Any:
        pointer = try_allocate(size)
        if pointer.ptr or not size:
            return pointer
        if library.cudamem_internal_last_status() == OUT_OF_MEMORY:
            gc.collect()
            pointer = try_allocate(size)
        return pointer if pointer.ptr else _raise_failure(size, pointer.device_id)

    memory.set_allocator(allocate)


def _raise_failure(size: int, device: int) -> NoReturn:
    from cupy.cuda import memory

    status = library.cudamem_internal_last_status()
    error = error_of(status)
    if status != OUT_OF_MEMORY:
        raise error
    refusal = memory.OutOfMemoryError(size, statistics(device).held)
    # Programs show its text and never its cause, so that says why too.
    refusal.args = (f"{refusal} {error}",)
    raise refusal


def _current_stream_function() -> int:
    """The address of the C function by which CuPy's own modules ask for the current stream."""
    from cupy_backends.cuda import stream

    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    unwrap = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
    try:
        # The capsule is named for the function's signature, so this checks that too.
        return int(unwrap(stream.__pyx_capi__["get_current_stream_ptr"], b"intptr_t (void)"))
    except (AttributeError, KeyError, ValueError) as error:
        raise RuntimeError("cudamem cannot find the current stream in this CuPy version") from error
