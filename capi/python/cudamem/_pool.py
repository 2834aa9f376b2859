"""Each device's shared allocator: its options, its figures, sleep, and traces."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ._native import check, library, shared

_LASTING_STREAMS = 1


class _Options(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("size_limit", ctypes.c_size_t),
        ("growth", ctypes.c_size_t),
        ("preallocate", ctypes.c_size_t),
        ("flags", ctypes.c_uint64),
        ("slack", ctypes.c_double),
    )


@dataclass(frozen=True)
class Statistics:
    """An allocator's memory at one moment, in bytes."""

    used: int
    held: int
    peak_used: int
    peak_held: int


def configure(
    device: int = 0,
    *,
    size_limit: int = 0,
    growth: int = 0,
    preallocate: int = 0,
    lasting_streams: bool = False,
    slack: float = 0.0,
) -> None:
    """Creates a device's shared allocator with these options. Call it before any other use.

    Zero is each one's default. `slack` is the most to hold over the peak in use, such as 0.05.
    """
    sizes = (size_limit, growth, preallocate)
    if any(ctypes.c_size_t(size).value != size for size in sizes):
        raise ValueError(f"sizes must be whole bytes that fit a size_t, not {sizes}")
    if not 0 <= slack < float("inf"):
        raise ValueError(f"the slack must be a fraction of 0 or more, such as 0.05, not {slack}")
    flags = _LASTING_STREAMS if lasting_streams else 0
    shared(device, _Options(ctypes.sizeof(_Options), *sizes, flags, slack))


def statistics(device: int = 0) -> Statistics:
    """The memory of a device's shared allocator."""
    fields = (ctypes.c_size_t * 5)()
    fields[0] = ctypes.sizeof(fields)
    check(library.cudamem_get_statistics(shared(device), fields))
    return Statistics(*fields[1:])


def trim(device: int = 0) -> None:
    """Gives the unused memory of a device's shared allocator back to the driver."""
    check(library.cudamem_trim(shared(device)))


def suspend(device: int = 0, *, save_contents: bool = True) -> None:
    """Waits for the device, and gives all of the pool's memory back, keeping its addresses.

    Until `resume`, allocating raises, and work on an existing tensor or array faults.
    Without `save_contents`, their values are unspecified afterwards.
    """
    check(library.cudamem_suspend(shared(device), bool(save_contents)))


def resume(device: int = 0) -> None:
    """Undoes `suspend`. After a `MemoryError` nothing is lost, and it can be tried again."""
    check(library.cudamem_resume(shared(device)))


@contextmanager
def record_trace(path: str | os.PathLike[str], device: int = 0) -> Iterator[None]:
    """Writes the pool's allocations inside the `with` block, and their frees, as a trace."""
    name, allocator = os.fsencode(path), shared(device)
    if b"\0" in name:
        raise ValueError(f"the path {path!r} has a null byte")
    check(library.cudamem_start_trace(allocator, name))
    try:
        yield
    finally:
        check(library.cudamem_stop_trace(allocator))
