"""The C library: where it is, its signatures, and its errors as exceptions."""

import ctypes
import operator
from ctypes import c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

OUT_OF_MEMORY = 3
_IO = 11
_PACKAGE = Path(__file__).absolute().parent


def get_include() -> str:
    """The folder with `cudamem.h` and the C++ headers."""
    return str((_PACKAGE / "include").resolve())


def get_library() -> str:
    """The path of the shared library. An extension that links it shares this process's pools."""
    return str((_PACKAGE / "lib").resolve() / "libcudamem.so.0")


# Its calls release Python's lock.
library = ctypes.CDLL(get_library())
library.cudamem_last_error.restype = c_char_p
library.cudamem_upload.argtypes = (c_int, c_void_p, c_void_p, c_size_t, c_void_p)
library.cudamem_download.argtypes = (c_int, c_void_p, c_void_p, c_size_t, c_void_p)
library.cudamem_upload_file.argtypes = (c_int, c_void_p, c_int, c_uint64, c_size_t, c_void_p)


def shared(device: int, options: ctypes.Structure | None = None) -> c_void_p:
    """A device's shared allocator."""
    number, allocator = operator.index(device), c_void_p()
    if c_int(number).value != number:
        raise RuntimeError(f"cudamem: there is no GPU {number}")
    given = None if options is None else ctypes.byref(options)
    check(library.cudamem_shared(number, given, ctypes.byref(allocator)))
    return allocator


def address_of(function: str) -> int:
    return ctypes.cast(library[function], c_void_p).value or 0


def error_of(status: int) -> Exception:
    """The exception for this thread's last failure, which gave `status`."""
    kinds: dict[int, type[Exception]] = {OUT_OF_MEMORY: MemoryError, _IO: OSError}
    return kinds.get(status, RuntimeError)(f"cudamem: {library.cudamem_last_error().decode()}")


def check(status: int) -> None:
    if status:
        raise error_of(status)
