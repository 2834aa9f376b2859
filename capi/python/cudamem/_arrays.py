"""What transfers need to know of PyTorch tensors, and of NumPy and CuPy arrays.

No library is imported for this: a program that has one of its arrays has imported it.
"""

import sys
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Array:
    """A dense array of any of the three libraries."""

    value: Any
    library: str
    # None on the host.
    device: int | None

    @property
    def is_tensor(self) -> bool:
        return self.library == "torch"

    @property
    def dtype(self) -> str:
        """A name that is the same in each library, and that shows a foreign byte order."""
        return str(self.value.dtype).removeprefix("torch.")

    @property
    def address(self) -> int:
        if self.is_tensor:
            return int(self.value.data_ptr())
        return int(self.value.ctypes.data if self.device is None else self.value.data.ptr)

    @property
    def is_plain(self) -> bool:
        """Whether its values are its bytes, in row-major order."""
        if self.is_tensor:
            return self.value.is_contiguous() and not (self.value.is_conj() or self.value.is_neg())
        return bool(self.value.flags.c_contiguous)

    def plain(self) -> "Array":
        """Itself if it is plain, and otherwise a copy that is."""
        if self.is_plain:
            return self
        if self.is_tensor:
            return self._with(self.value.detach().resolve_conj().resolve_neg().contiguous())
        return self._with(self.value.copy(order="C"))

    def plain_room(self) -> "Array":
        """Itself if it is plain, and otherwise a new array of its shape and type that is."""
        if self.is_plain:
            return self
        if self.is_tensor:
            return self._with(self.value.new_empty(self.value.shape))
        return self._with(sys.modules[self.library].empty_like(self.value, order="C"))

    def take_values(self, written: "Array") -> None:
        """Follows a write to the result of `plain_room`."""
        if written is not self and self.is_tensor:
            self.value.detach().copy_(written.value)
        elif written is not self:
            self.value[...] = written.value
        elif self.is_tensor and not self.value.is_inference():
            # Autograd must not use what it saved of the old values.
            sys.modules["torch"].autograd.graph.increment_version(self.value)

    def current_stream(self) -> int:
        """Its library's, on its device, which for CuPy must be the current one."""
        cuda = sys.modules[self.library].cuda
        if self.is_tensor:
            return int(cuda.current_stream(self.device).cuda_stream)
        return int(cuda.get_current_stream().ptr)

    def _with(self, value: Any) -> "Array":
        return Array(value, self.library, self.device)


def inspect(value: object, name: str) -> Array:
    """Refuses what is no dense array of numbers. `name` is the argument's."""
    torch, numpy, cupy = map(sys.modules.get, ("torch", "numpy", "cupy"))
    if torch and isinstance(value, torch.Tensor):
        return _inspect_tensor(value, name)
    if cupy and isinstance(value, cupy.ndarray):
        return Array(value, "cupy", value.device.id)
    if numpy and isinstance(value, numpy.ndarray):
        if value.dtype.hasobject or hasattr(value, "mask"):
            raise TypeError(f"{name} has objects or a mask; only plain values can be copied")
        return Array(value, "numpy", None)
    kind = type(value).__name__
    raise TypeError(f"{name} must be a PyTorch tensor, or a NumPy or CuPy array, not a {kind}")


def _inspect_tensor(tensor: Any, name: str) -> Array:
    if tensor.layout != sys.modules["torch"].strided or tensor.is_nested or tensor.is_quantized:
        raise TypeError(f"{name} is sparse, nested or quantized; only dense tensors can be copied")
    if tensor.device.type not in ("cpu", "cuda"):
        raise ValueError(f"{name} is on {tensor.device}, and neither on the CPU nor a CUDA GPU")
    array = Array(tensor, "torch", tensor.device.index if tensor.is_cuda else None)
    if tensor.numel():
        last = sum(
            (size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True)
        )
        needed = (tensor.storage_offset() + last + 1) * tensor.element_size()
        if not array.address or needed > tensor.untyped_storage().nbytes():
            raise ValueError(f"{name} has no memory of its own: it is a wrapper, or has been freed")
    return array
