"""Each function here checks what a rank can check alone, and returns the collective as a step to be run later.

Sizes are left to the core, which tells the other ranks too.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import torch
from torch import Tensor
from torch.distributed import ReduceOp

from ._group import NO_MEMORY, Group
from ._reductions import Reduction
from ._tensors import Blocks, check, element_of, label_of, memory_of, plain, write_back

# A step blocks, for at most so many seconds.
Step: TypeAlias = Callable[[float], None]
Op: TypeAlias = ReduceOp | ReduceOp.RedOpType


def in_order(steps: Sequence[Step]) -> Step:
    def run(timeout: float) -> None:
        for step in steps:
            step(timeout)

    return steps[0] if len(steps) == 1 else run


def _check_root(group: Group, root: int) -> None:
    if not 0 <= root < group.size:
        raise ValueError(f"invalid root rank {root}; the group has {group.size} ranks")


def _check_list(group: Group, tensors: Sequence[Tensor], dtype: torch.dtype) -> None:
    if len(tensors) != group.size:
        raise ValueError(f"the list has {len(tensors)} tensors, but the group has {group.size} ranks")
    check(tensors, dtype)


def _label_of_blocks(own: Tensor, blocks: Sequence[Tensor]) -> str:
    """Ranks need only agree on a shape if all blocks have the same."""
    is_even = all(block.shape == blocks[0].shape for block in blocks)
    return label_of(own) if is_even else element_of(own.dtype)[0]


def broadcast(group: Group, tensor: Tensor, root: int) -> Step:
    _check_root(group, root)
    check([tensor])

    def run(timeout: float) -> None:
        data = plain(tensor)
        memory = memory_of(data)
        group.perform("Broadcast", element_of(data.dtype), label_of(data), memory, memory, timeout, root)
        if group.rank != root:
            write_back(tensor, data)

    return run


def _reduction(group: Group, collective: str, source: Tensor, target: Tensor | None, op: Op, root: int = 0) -> Step:
    reduction = Reduction(op, source.dtype, group.size)

    def run(timeout: float) -> None:
        def perform(operand: Tensor, result: Tensor, name: str) -> None:
            label = label_of(source if target is None else target)
            out = NO_MEMORY if target is None else memory_of(result)
            group.perform(collective, element_of(operand.dtype), label, memory_of(operand), out, timeout, root, name)

        reduction.apply(source, target, perform)

    return run


def all_reduce(group: Group, tensor: Tensor, op: Op) -> Step:
    if tensor.is_sparse:
        return _all_reduce_sparse(group, tensor, op)
    check([tensor])
    return _reduction(group, "AllReduce", tensor, tensor, op)


def _all_reduce_sparse(group: Group, tensor: Tensor, op: Op) -> Step:
    check([tensor._values()])
    if getattr(op, "op", op) != ReduceOp.SUM:
        raise RuntimeError("a sparse all_reduce works only with ReduceOp.SUM")

    def run(timeout: float) -> None:
        own = tensor.detach().coalesce()
        count = torch.tensor([own._nnz()], device="cpu")
        counts = count.new_empty(group.size)
        label = f"sparse {element_of(own.dtype)[0]}{list(own.shape)} with {own.sparse_dim()} sparse dimensions"
        group.perform("AllGather", element_of(count.dtype), label, memory_of(count), memory_of(counts), timeout)
        gathered = []
        for rows in own.indices().t(), own.values():
            gathered.append(rows.new_empty((int(counts.sum()), *rows.shape[1:])))
            all_gather(group, gathered[-1].split_with_sizes(counts.tolist()), rows)(timeout)
        total = torch.sparse_coo_tensor(gathered[0].t(), gathered[1], own.shape, device="cpu", check_invariants=True)
        with torch.inference_mode(tensor.is_inference()), torch.no_grad():
            tensor.copy_(total.coalesce())

    return run


def reduce(group: Group, tensor: Tensor, op: Op, root: int) -> Step:
    _check_root(group, root)
    check([tensor])
    return _reduction(group, "Reduce", tensor, tensor if group.rank == root else None, op, root)


def reduce_scatter_single(group: Group, target: Tensor, source: Tensor, op: Op) -> Step:
    check([source, target], source.dtype)
    return _reduction(group, "ReduceScatter", source, target, op)


def reduce_scatter(group: Group, target: Tensor, sources: Sequence[Tensor], op: Op) -> Step:
    check([target])
    _check_list(group, sources, target.dtype)
    reduction = Reduction(op, target.dtype, group.size)

    def run(timeout: float) -> None:
        def perform(operand: Tensor, result: Tensor, name: str) -> None:
            blocks = (*memory_of(operand), [source.numel() for source in sources])
            element, label = element_of(operand.dtype), _label_of_blocks(target, sources)
            group.perform("ReduceScatterUneven", element, label, blocks, memory_of(result), timeout, 0, name)

        # The core reduces an input as one array.
        packed = Blocks(sources, target.dtype, packs=True).packed
        assert packed is not None
        reduction.apply(packed, target, perform)

    return run


def _gather_single(group: Group, collective: str, target: Tensor, source: Tensor, root: int = 0) -> Step:
    check([source, target], source.dtype)

    def run(timeout: float) -> None:
        own, every = plain(source), plain(target)
        element = element_of(own.dtype)
        group.perform(collective, element, label_of(own), memory_of(own), memory_of(every), timeout, root)
        write_back(target, every)

    return run


def all_gather_single(group: Group, target: Tensor, source: Tensor) -> Step:
    return _gather_single(group, "AllGather", target, source)


def gather_single(group: Group, target: Tensor, source: Tensor, root: int) -> Step:
    _check_root(group, root)
    return _gather_single(group, "Gather", target, source, root)


def all_gather(group: Group, targets: Sequence[Tensor], source: Tensor) -> Step:
    check([source])
    _check_list(group, targets, source.dtype)

    def run(timeout: float) -> None:
        own, blocks = plain(source), Blocks(targets, source.dtype)
        label = _label_of_blocks(source, targets)
        group.perform("AllGatherUneven", element_of(own.dtype), label, memory_of(own), blocks.memory, timeout)
        blocks.write_back()

    return run


def gather(group: Group, targets: Sequence[Tensor], source: Tensor, root: int) -> Step:
    _check_root(group, root)
    check([source])
    if group.rank == root:
        _check_list(group, targets, source.dtype)

    def run(timeout: float) -> None:
        own, blocks = plain(source), Blocks(targets, source.dtype)
        element = element_of(own.dtype)
        group.perform("GatherUneven", element, label_of(own), memory_of(own), blocks.memory, timeout, root)
        blocks.write_back()

    return run


def scatter(group: Group, target: Tensor, sources: Sequence[Tensor], root: int) -> Step:
    _check_root(group, root)
    check([target])
    if group.rank == root:
        _check_list(group, sources, target.dtype)

    def run(timeout: float) -> None:
        own, blocks = plain(target), Blocks(sources, target.dtype)
        element = element_of(own.dtype)
        group.perform("ScatterUneven", element, label_of(own), blocks.memory, memory_of(own), timeout, root)
        write_back(target, own)

    return run


def all_to_all(group: Group, targets: Sequence[Tensor], sources: Sequence[Tensor]) -> Step:
    dtype = sources[0].dtype
    _check_list(group, sources, dtype)
    _check_list(group, targets, dtype)

    def run(timeout: float) -> None:
        # The core would copy all of a span of inputs that overlaps the span of outputs, with its gaps.
        sent, received = Blocks(sources, dtype, packs=True), Blocks(targets, dtype)
        element = element_of(dtype)
        group.perform("AllToAllUneven", element, element[0], sent.memory, received.memory, timeout)
        received.write_back()

    return run


def _counts_of(group: Group, tensor: Tensor, rows: list[int]) -> list[int]:
    """Returns the number of elements for each rank. Without `rows`, the first dimension is split evenly."""
    length = tensor.size(0) if tensor.dim() > 0 else 1
    if not rows and length % group.size != 0:
        raise RuntimeError(f"the tensor's dimension 0 has size {length}, which {group.size} ranks cannot share equally")
    if any(count < 0 for count in rows):
        raise RuntimeError(f"split sizes cannot be negative, but are {rows}")
    return [count * math.prod(tensor.shape[1:]) for count in rows or [length // group.size] * group.size]


def all_to_all_single(
    group: Group, target: Tensor, source: Tensor, target_rows: list[int], source_rows: list[int]
) -> Step:
    check([source, target], source.dtype)
    source_counts, target_counts = _counts_of(group, source, source_rows), _counts_of(group, target, target_rows)

    def run(timeout: float) -> None:
        sent, received = plain(source), plain(target)
        element = element_of(sent.dtype)
        # A rank that splits evenly does not know whether the others do.
        blocks = (*memory_of(sent), source_counts), (*memory_of(received), target_counts)
        group.perform("AllToAllUneven", element, element[0], *blocks, timeout)
        write_back(target, received)

    return run
