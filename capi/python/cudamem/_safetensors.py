"""Loads a safetensors file: 8 bytes of length, a header of JSON, and the tensors' bytes."""

import json
import math
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, BinaryIO

from ._native import check, library
from ._transfer import cuda_device

# The format's own limit.
_LONGEST_HEADER = 100_000_000
_MOST_DIMENSIONS = 64
# The library runs two uploads at once. Each keeps the link busy while the other starts or ends.
_UPLOADS_AT_ONCE = 2
# On another thread, this handle means another stream.
_PER_THREAD_STREAM = 2

# Each type's name in PyTorch, and its bits.
_TYPES = {
    "BOOL": ("bool", 8),
    "F4": ("float4_e2m1fn_x2", 4),
    "F8_E4M3": ("float8_e4m3fn", 8),
    "F8_E4M3FNUZ": ("float8_e4m3fnuz", 8),
    "F8_E5M2": ("float8_e5m2", 8),
    "F8_E5M2FNUZ": ("float8_e5m2fnuz", 8),
    "F8_E8M0": ("float8_e8m0fnu", 8),
    "BF16": ("bfloat16", 16),
    "C64": ("complex64", 64),
    **{f"F{bits}": (f"float{bits}", bits) for bits in (16, 32, 64)},
    **{f"I{bits}": (f"int{bits}", bits) for bits in (8, 16, 32, 64)},
    **{f"U{bits}": (f"uint{bits}", bits) for bits in (8, 16, 32, 64)},
}

# What files that get this name by mistake begin with.
_OTHER_FILES = {
    b"version ": "a Git LFS pointer; run `git lfs pull`",
    b"PK\x03\x04": "a zip archive, as `torch.save` writes",
    b"GGUF": "a GGUF file",
    b"\x1f\x8b\x08": "compressed with gzip",
    b"<!": "a web page",
    b"<html": "a web page",
    b"{": "JSON, such as the index of a sharded model; pass each file that it names",
}


@dataclass(frozen=True)
class Entry:
    """One tensor, as PyTorch will have it. `start` counts from the beginning of the file."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    start: int
    size: int


def load_safetensors(path: str | os.PathLike[str], device: Any = None) -> dict[str, Any]:
    """Loads a safetensors file as PyTorch tensors on a GPU, in the order of its current stream.

    `device` is a number, a name such as "cuda:1", or a `torch.device`; None is the current GPU.
    A short or damaged file raises `ValueError` before anything is allocated.
    """
    import torch

    # Opening a named pipe would wait for its writer.
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ValueError(f"{os.fspath(path)}: it is no regular file")
    chosen, tensors = cuda_device(device), {}
    with open(path, "rb") as file:
        try:
            entries = read_header(file)
            if lacking := [it.dtype for it in entries if not hasattr(torch, it.dtype)]:
                raise ValueError(f"PyTorch {torch.__version__} lacks the type {lacking[0]}")
        except ValueError as error:
            raise ValueError(f"{os.fspath(path)}: {error}") from None
        stream = torch.cuda.current_stream(chosen)

        def allocate(entry: Entry) -> Entry:
            dtype = getattr(torch, entry.dtype)
            tensors[entry.name] = torch.empty(entry.shape, dtype=dtype, device=chosen)
            return entry

        def upload(entry: Entry) -> None:
            to = (stream.device_index, tensors[entry.name].data_ptr())
            place = (file.fileno(), entry.start, entry.size)
            check(library.cudamem_upload_file(*to, *place, stream.cuda_stream))

        # This thread allocates, as a `MemPool` goes by the thread, while the others upload.
        with ThreadPoolExecutor(_UPLOADS_AT_ONCE) as threads:
            run = map if stream.cuda_stream == _PER_THREAD_STREAM else threads.map
            list(run(upload, map(allocate, entries)))
    return tensors


def read_header(file: BinaryIO) -> list[Entry]:
    """The tensors in the order of their bytes, which must fill the rest of the file."""
    file_size, first = os.fstat(file.fileno()).st_size, file.read(8)
    length = int.from_bytes(first, "little")
    if length > _LONGEST_HEADER:
        known = (kind for start, kind in _OTHER_FILES.items() if first.startswith(start))
        other = f"no safetensors file: its header would be over {_LONGEST_HEADER} bytes"
        raise ValueError(f"it is {next(known, other)}")
    reached = 8 + length
    if reached > file_size:
        raise ValueError(f"it is cut short: its {file_size} bytes end within the header")
    try:
        header = json.loads(file.read(length).decode(), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"its header is damaged: {error}") from None
    if not isinstance(header, dict):
        raise ValueError("its header is damaged: it is no JSON object")
    header.pop("__metadata__", None)
    entries = [_entry(name, fields, reached) for name, fields in header.items()]
    entries.sort(key=lambda entry: (entry.start, entry.size))
    for entry in entries:
        if entry.start != reached:
            raise ValueError(f"its header is damaged: {entry.name!r} overlaps or leaves a gap")
        reached += entry.size
    if reached != file_size:
        fault = "is cut short" if reached > file_size else "has bytes after its last tensor"
        raise ValueError(f"it {fault}: it has {file_size} bytes, and its header says {reached}")
    return entries


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"it has {name!r} twice")
        fields[name] = value
    return fields


def _entry(name: str, fields: Any, data_start: int) -> Entry:
    def damaged(fault: str) -> ValueError:
        return ValueError(f"its header is damaged: the tensor {name!r} {fault}")

    match fields:
        case {"dtype": str(kind), "shape": [*shape], "data_offsets": [start, end]}:
            pass
        case _:
            raise damaged("lacks its type, shape or offsets")
    if not all(type(number) is int and 0 <= number < 1 << 63 for number in (*shape, start, end)):
        raise damaged("has a size or an offset that is no whole number from 0 to 2^63")
    if len(shape) > _MOST_DIMENSIONS:
        raise damaged(f"has more than {_MOST_DIMENSIONS} dimensions")
    if math.prod(filter(None, shape)) >= 1 << 63:
        raise damaged(f"has the shape {shape}, which overflows")
    if kind not in _TYPES:
        raise ValueError(f"the tensor {name!r} has the type {kind!r}, which cannot be loaded")
    dtype, bits = _TYPES[kind]
    if math.prod(shape) * bits != (end - start) * 8:
        raise damaged(f"has {end - start} bytes, which do not fit {kind} in the shape {shape}")
    # PyTorch packs two such values into an element.
    if bits == 4:
        if not shape or shape[-1] % 2:
            raise ValueError(f"the tensor {name!r} has rows of F4 that are not whole bytes")
        shape[-1] //= 2
    return Entry(name, dtype, tuple(shape), data_start + start, end - start)
