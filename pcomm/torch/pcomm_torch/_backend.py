"""The Backend that PyTorch calls, and the entry point that registers it."""

import atexit
import itertools
from collections.abc import Sequence as ListOf
from datetime import timedelta
from typing import Protocol, TypeVar

import torch.distributed as dist
from torch import Tensor
from torch._C import _distributed_c10d as c10d

from . import _collectives as collectives
from . import _native, _patches
from ._collectives import Step, in_order
from ._group import Group
from ._monitored_barrier import monitored_barrier
from ._reductions import plan_all_reduce
from ._sequence import Sequence
from ._store import Meeting
from ._transfers import ANY_RANK, Transfers
from ._work import NO_TIMEOUT, Operation, heed_interrupts

_NAME = "pcomm"
# A group that is destroyed waits this many seconds for its peers to take what it has sent.
_GRACE = 5.0
# Collectives that nobody has waited for get this many, at the process's exit and after shrinking.
_SHORT_GRACE = 2.0
_MOST_PLANS = 1024

_Item = TypeVar("_Item")
_open_backends: list["Backend"] = []


class _Options(Protocol):
    timeout: timedelta
    asyncOp: bool


def _only(items: ListOf[_Item]) -> _Item:
    if len(items) != 1:
        raise ValueError(f"pcomm takes one tensor or list from each rank in this call, but got {len(items)}")
    return items[0]


class Backend(c10d.Backend):
    # PyTorch's own forms of these would call themselves without end.
    supports_coalescing = False
    supports_reconfigure = False
    supports_shrinking = True
    supports_splitting = False
    supports_time_estimate = False
    supports_window = False

    def __init__(self, group: Group) -> None:
        super().__init__(group.rank, group.size)
        self._group = group
        self._sequence = Sequence()
        self._transfers = Transfers(group)
        self._own_tags = itertools.count(-(2**31))  # Programs use no negative tags, which Gloo refuses.
        self._plans: dict[object, _native.AllReducePlan | None] = {}
        _open_backends.append(self)

    def _submit(self, step: Step, options: _Options, results: list[Tensor]) -> Operation | None:
        """Returns None for a blocking call that has ended."""
        seconds = self._seconds_in(options)
        if not options.asyncOp and self._sequence.try_to_run(step, seconds):
            return None
        self._group.check_process()
        return self._sequence.start(step, seconds, results)

    def _seconds_in(self, options: _Options) -> float:
        timeout = options.timeout
        return self._group.timeout if timeout < NO_TIMEOUT else timeout.total_seconds()

    def barrier(self, options: c10d.BarrierOptions) -> Operation | None:
        return self._submit(self._group.barrier, options, [])

    def monitored_barrier(self, options: c10d.BarrierOptions, wait_all_ranks: bool = False) -> None:
        monitored_barrier(self._group, self._transfers, next(self._own_tags), self._seconds_in(options), wait_all_ranks)

    def broadcast(self, tensors: list[Tensor], options: c10d.BroadcastOptions) -> Operation | None:
        return self._submit(collectives.broadcast(self._group, _only(tensors), options.rootRank), options, tensors)

    def allreduce(self, tensors: list[Tensor], options: c10d.AllreduceOptions) -> Operation | None:
        """Most of a small all-reduce's time goes to the interpreter, so a blocking one calls few functions."""
        group, sequence, op = self._group, self._sequence, options.reduceOp
        tensor = tensors[0] if len(tensors) == 1 else _only(tensors)
        if not (options.asyncOp or sequence.unsettled or tensor.is_sparse) and tensor.is_cpu and tensor.is_contiguous():
            key = hash(op), tensor.dtype, tensor.shape  # A ReduceOp's hash is its kind.
            plan = self._plans.get(key) or self._add_plan(key, tensor, op)
            if plan is not None and (address := tensor.data_ptr()) and options.timeout < NO_TIMEOUT:
                with sequence.turn:
                    sequence.count += 1
                    try:
                        _native.all_reduce(group.handle, plan, address, group.timeout, heed_interrupts)
                    except _native.Error as error:
                        raise group.failure(error) from None
                return None
        return self._submit(collectives.all_reduce(group, tensor, op), options, tensors)

    def _add_plan(self, key: object, tensor: Tensor, op: collectives.Op) -> "_native.AllReducePlan | None":
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        self._plans[key] = plan_all_reduce(tensor, op)
        return self._plans[key]

    allreduce_sparse = allreduce

    def allreduce_coalesced(self, tensors: list[Tensor], options: c10d.AllreduceOptions) -> Operation | None:
        steps = [collectives.all_reduce(self._group, tensor, options.reduceOp) for tensor in tensors]
        return self._submit(in_order(steps), options, tensors)

    def reduce(self, tensors: list[Tensor], options: c10d.ReduceOptions) -> Operation | None:
        step = collectives.reduce(self._group, _only(tensors), options.reduceOp, options.rootRank)
        return self._submit(step, options, tensors)

    def reduce_scatter(
        self, targets: list[Tensor], sources: list[list[Tensor]], options: c10d.ReduceScatterOptions
    ) -> Operation | None:
        step = collectives.reduce_scatter(self._group, _only(targets), _only(sources), options.reduceOp)
        return self._submit(step, options, targets)

    def reduce_scatter_single(
        self, target: Tensor, source: Tensor, options: c10d.ReduceScatterOptions
    ) -> Operation | None:
        return self.reduce_scatter_single_coalesced([target], [source], options)

    def reduce_scatter_single_coalesced(
        self, targets: list[Tensor], sources: list[Tensor], options: c10d.ReduceScatterOptions
    ) -> Operation | None:
        pairs = zip(targets, sources, strict=True)
        steps = [collectives.reduce_scatter_single(self._group, *pair, options.reduceOp) for pair in pairs]
        return self._submit(in_order(steps), options, targets)

    def allgather(
        self, targets: list[list[Tensor]], sources: list[Tensor], options: c10d.AllgatherOptions
    ) -> Operation | None:
        return self._submit(collectives.all_gather(self._group, _only(targets), _only(sources)), options, targets[0])

    def allgather_coalesced(
        self, targets: list[list[Tensor]], sources: list[Tensor], options: c10d.AllgatherOptions
    ) -> Operation | None:
        """`targets` has a list for each rank, with a tensor for each source."""
        pairs = zip(zip(*targets, strict=True), sources, strict=True)
        steps = [collectives.all_gather(self._group, *pair) for pair in pairs]
        return self._submit(in_order(steps), options, [tensor for tensors in targets for tensor in tensors])

    def all_gather_single(self, target: Tensor, source: Tensor, options: c10d.AllgatherOptions) -> Operation | None:
        return self.all_gather_single_coalesced([target], [source], options)

    def all_gather_single_coalesced(
        self, targets: list[Tensor], sources: list[Tensor], options: c10d.AllgatherOptions
    ) -> Operation | None:
        steps = [collectives.all_gather_single(self._group, *pair) for pair in zip(targets, sources, strict=True)]
        return self._submit(in_order(steps), options, targets)

    def gather(
        self, targets: list[list[Tensor]], sources: list[Tensor], options: c10d.GatherOptions
    ) -> Operation | None:
        blocks = _only(targets) if options.rootRank == self._group.rank else []
        return self._submit(collectives.gather(self._group, blocks, _only(sources), options.rootRank), options, blocks)

    def gather_single(self, target: Tensor, source: Tensor, options: c10d.GatherOptions) -> Operation | None:
        step = collectives.gather_single(self._group, target, source, options.rootRank)
        return self._submit(step, options, [target])

    def scatter(
        self, targets: list[Tensor], sources: list[list[Tensor]], options: c10d.ScatterOptions
    ) -> Operation | None:
        blocks = _only(sources) if options.rootRank == self._group.rank else []
        step = collectives.scatter(self._group, _only(targets), blocks, options.rootRank)
        return self._submit(step, options, targets)

    def alltoall(self, targets: list[Tensor], sources: list[Tensor], options: c10d.AllToAllOptions) -> Operation | None:
        return self._submit(collectives.all_to_all(self._group, targets, sources), options, targets)

    def all_to_all_single(
        self,
        target: Tensor,
        source: Tensor,
        target_rows: list[int],
        source_rows: list[int],
        options: c10d.AllToAllOptions,
    ) -> Operation | None:
        step = collectives.all_to_all_single(self._group, target, source, target_rows, source_rows)
        return self._submit(step, options, [target])

    def send(self, tensors: list[Tensor], peer: int, tag: int) -> Operation:
        return self._transfers.start(True, _only(tensors), peer, tag)

    def recv(self, tensors: list[Tensor], peer: int, tag: int) -> Operation:
        if peer < 0:
            raise ValueError(f"there is no rank {peer} to receive from")
        return self._transfers.start(False, _only(tensors), peer, tag)

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> Operation:
        return self._transfers.start(False, _only(tensors), ANY_RANK, tag)

    def shrink(
        self, ranks_to_exclude: list[int], shrink_flags: int = 0, opts_override: c10d.Backend.Options | None = None
    ) -> "Backend":
        old = self._group
        survivors = [rank for rank in range(old.size) if rank not in ranks_to_exclude]
        # After a failure, other survivors may be waiting for this rank in the old group.
        revokes = old.has_failed or bool(shrink_flags & dist.distributed_c10d.SHRINK_ABORT)
        try:
            handle = _native.shrink(old.handle, survivors, revokes, old.timeout, heed_interrupts)
        except _native.Error as error:
            raise old.failure(error) from None
        if self is _patches.cpu_backend_of(dist.group.WORLD):
            global_ranks = list(range(len(survivors)))
        else:
            global_ranks = [old.global_ranks[rank] for rank in survivors]
        timeout = old.timeout if opts_override is None else opts_override._timeout.total_seconds()
        shrunk = Backend(Group(handle, survivors.index(old.rank), global_ranks, timeout))
        self.close(_SHORT_GRACE, _GRACE)
        return shrunk

    def shutdown(self) -> None:
        self.close(None, _GRACE)

    def abort(self) -> None:
        self.close(0, 0)

    def close(self, seconds_for_collectives: float | None, seconds_for_messages: float) -> None:
        if self not in _open_backends or self._group.is_inherited():
            return
        _open_backends.remove(self)
        try:
            self._sequence.close(seconds_for_collectives)
        finally:
            _native.leave(self._group.handle, seconds_for_messages)
            self._sequence.close(_GRACE)
            self._transfers.close()

    def getBackendName(self) -> str:
        return _NAME

    @property
    def options(self) -> c10d.Backend.Options:
        options = c10d.Backend.Options(_NAME, timedelta(seconds=self._group.timeout))
        options.global_ranks_in_group = self._group.global_ranks
        return options

    def set_timeout(self, timeout: timedelta) -> None:
        self._group.timeout = timeout.total_seconds()

    def get_error(self) -> c10d.ErrorType:
        return c10d.ErrorType.COMM_ERROR if self._group.has_failed else c10d.ErrorType.SUCCESS

    def _set_sequence_number_for_group(self) -> None:
        """Every rank counts from zero."""

    def _get_sequence_number_for_group(self) -> int:
        return self._sequence.count


def _create(options: c10d._DistributedBackendOptions, _backend_options: object) -> Backend:
    rank, size = options.group_rank, options.group_size
    meeting = Meeting(options.store, rank, size, options.timeout)
    try:
        handle = _native.join(rank, size, meeting.all_gather)
    except _native.Error as error:
        raise dist.DistBackendError(f"pcomm: {error}") from None
    global_ranks = options.global_ranks_in_group or list(range(size))
    return Backend(Group(handle, rank, global_ranks, options.timeout.total_seconds()))


def _close_all() -> None:
    for backend in _open_backends[::-1]:
        backend.close(_SHORT_GRACE, _GRACE)


def register() -> None:
    dist.Backend.register_backend(_NAME, _create, extended_api=True, devices=["cpu"])
    _patches.forward_methods_of_work()
    _patches.forward_gather_single(Backend)
    _patches.make_shrunk_groups(Backend)
    _patches.refuse_meta_tensors(Backend)
    atexit.register(_close_all)
