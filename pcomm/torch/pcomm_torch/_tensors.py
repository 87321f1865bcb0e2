"""Shows tensors to the core as memory: where they lie if it can, and otherwise as contiguous copies."""

import functools
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from . import _native


def check(tensors: Iterable[Tensor], dtype: torch.dtype | None = None) -> None:
    for tensor in tensors:
        if not tensor.is_cpu:
            raise ValueError(
                f"pcomm takes only CPU tensors, but this one is on the device {tensor.device}; move it, "
                'or name a backend for each device, as in "cpu:pcomm,cuda:nccl"'
            )
        if tensor.layout is not torch.strided or tensor.is_quantized or tensor.is_nested:
            raise ValueError("pcomm takes only dense tensors, and sparse COO tensors in all_reduce")
        if dtype is not None and tensor.dtype is not dtype:
            raise ValueError(f"the tensors of one collective must have one dtype, but have {dtype} and {tensor.dtype}")


@functools.cache
def element_of(dtype: torch.dtype) -> "_native.Element":
    return str(dtype).removeprefix("torch."), dtype.itemsize


def label_of(tensor: Tensor) -> str:
    """Returns what ranks must agree on besides the number of elements."""
    name = element_of(tensor.dtype)[0]
    return name if tensor.dim() < 2 else f"{name}{list(tensor.shape)}"


def memory_of(tensor: Tensor) -> tuple[int, int]:
    address, size = tensor.data_ptr(), tensor.nbytes
    if address == 0 and size > 0:
        raise ValueError("the tensor has no memory; its storage may have been freed")
    return address, size


def is_plain(tensor: Tensor) -> bool:
    return tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg()


def plain(tensor: Tensor) -> Tensor:
    """Returns the tensor itself if its memory holds its values in order, and otherwise such a copy."""
    return tensor if is_plain(tensor) else tensor.detach().clone(memory_format=torch.contiguous_format)


def write_back(tensor: Tensor, copy: Tensor) -> None:
    if copy is not tensor:
        # Only this mode lets any thread write to any tensor, and `data` keeps autograd from counting the write.
        with torch.inference_mode():
            tensor.data.copy_(copy.view(tensor.shape))


class Blocks:
    """A tensor for each rank. The core gets their common span and their places in it, or else one packed copy."""

    def __init__(self, tensors: Sequence[Tensor], dtype: torch.dtype, *, packs: bool = False) -> None:
        self._tensors = tensors
        self._counts = [tensor.numel() for tensor in tensors]
        self.packed: Tensor | None = None
        memory = None if packs else self._find_span(dtype.itemsize)
        if memory is None:
            self.packed = torch.empty(sum(self._counts), dtype=dtype, device="cpu")
            for part, tensor in zip(self.packed.split_with_sizes(self._counts), tensors):
                part.view(tensor.shape).copy_(tensor.detach())
            memory = (*memory_of(self.packed), self._counts)
        self.memory: _native.Memory = memory

    def write_back(self) -> None:
        if self.packed is not None:
            for part, tensor in zip(self.packed.split_with_sizes(self._counts), self._tensors):
                write_back(tensor, part)

    def _find_span(self, itemsize: int) -> "_native.Memory | None":
        if not all(map(is_plain, self._tensors)):
            return None
        places = [memory_of(tensor) for tensor in self._tensors]
        used = sorted(place for place in places if place[1] > 0)
        start = end = used[0][0] if used else 0
        for address, size in used:
            if address < end or (address - start) % itemsize != 0:
                return None
            end = address + size
        return start, end - start, self._counts, [max(address - start, 0) // itemsize for address, _ in places]
