"""Puts each ReduceOp and dtype in terms of the reductions that the core has."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.distributed import ReduceOp

from . import _native
from ._tensors import element_of, label_of, plain, write_back

_BITWISE = ("BAND", "BOR", "BXOR")
_ARITHMETIC = ("SUM", "PRODUCT", "AVG", "PREMUL_SUM")
_INTEGERS = (torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8, torch.uint16, torch.uint32, torch.uint64)


class _Method(NamedTuple):
    reduction: str  # The core does this, ...
    dtype: torch.dtype  # ... on these elements.
    multiplies: bool
    divides: bool


@functools.cache
def _method_for(op: ReduceOp.RedOpType, dtype: torch.dtype) -> _Method:
    name = op.name
    if dtype.is_complex:
        allowed: tuple[str, ...] = _ARITHMETIC
    elif dtype.is_floating_point:
        allowed = (*_ARITHMETIC, "MIN", "MAX")
    elif dtype is torch.bool:
        allowed = ("SUM", "PRODUCT", "MIN", "MAX", *_BITWISE)
    else:
        allowed = ("SUM", "PRODUCT", "AVG", "MIN", "MAX", *_BITWISE) if dtype in _INTEGERS else ()
    if name not in allowed:
        raise RuntimeError(f"Cannot use ReduceOp.{name} with {dtype}")
    if dtype is torch.complex32:
        dtype = torch.complex64
    elif dtype.is_floating_point and dtype.itemsize == 1:
        dtype = torch.float32
    multiplies = name == "PREMUL_SUM"
    divides = name == "AVG" and dtype in _INTEGERS
    if divides:
        dtype = torch.int64
    return _Method("SUM" if multiplies or divides else name, dtype, multiplies, divides)


def plan_all_reduce(tensor: Tensor, op: ReduceOp | ReduceOp.RedOpType) -> "_native.AllReducePlan | None":
    """Returns None unless the core's reduction is all that it takes."""
    reduction, dtype, multiplies, divides = _method_for(getattr(op, "op", op), tensor.dtype)
    if multiplies or divides or dtype is not tensor.dtype:
        return None
    return _native.plan_all_reduce(element_of(dtype), label_of(tensor), reduction, tensor.nbytes)


class Reduction:
    """Raises RuntimeError for a ReduceOp that has no meaning for the dtype."""

    def __init__(self, op: ReduceOp | ReduceOp.RedOpType, dtype: torch.dtype, ranks: int) -> None:
        self._op = op
        self._method = _method_for(getattr(op, "op", op), dtype)
        self._ranks = ranks

    def apply(self, source: Tensor, target: Tensor | None, perform: Callable[[Tensor, Tensor, str], None]) -> None:
        """Has `perform` reduce one plain tensor into another. A rank without a `target` gets no result."""
        reduction, dtype, multiplies, divides = self._method
        operand = plain(source if source.dtype is dtype else source.detach().to(dtype))
        if multiplies:
            assert isinstance(self._op, ReduceOp)
            factor = self._op.factor
            operand = operand.detach() * (factor.item() if isinstance(factor, Tensor) else factor)
        if target is None:
            return perform(operand, operand, reduction)
        if target is source and not multiplies:
            result = operand
        else:
            result = plain(target if target.dtype is dtype else target.detach().to(dtype))
        perform(operand, result, reduction)
        write_back(target, result.div(self._ranks, rounding_mode="trunc") if divides else result)
