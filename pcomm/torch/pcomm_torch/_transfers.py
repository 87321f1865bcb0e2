"""Sends and receives. They are requests of the core, which its progress thread advances."""

import threading

import torch.distributed as dist
from torch import Tensor

from . import _native
from ._group import Group
from ._tensors import check, element_of, memory_of, plain, write_back
from ._work import BackgroundThread, Operation, heed_interrupts

ANY_RANK = -1
_FEWEST_TO_SWEEP = 16


class Transfer(Operation):
    def __init__(
        self, group: Group, pending: set["Transfer"], sends: bool, tensor: Tensor, peer: int, tag: int
    ) -> None:
        super().__init__([tensor])
        self._group = group
        self._pending = pending
        self._sends = sends
        self._data = plain(tensor)
        self._source = peer
        self._turn = threading.RLock()  # Its holder uses the request.
        try:
            self._request = _native.start_transfer(
                group.handle, sends, peer, tag, element_of(tensor.dtype), memory_of(self._data)
            )
        except _native.Error as error:
            raise group.failure(error) from None
        pending.add(self)

    def await_end(self, seconds: float | None) -> None:
        """The transfer outlasts a timeout that the caller has named. The group's, or Ctrl-C, gives it up."""
        if not self._turn.acquire(timeout=-1 if seconds is None else seconds):
            raise dist.DistBackendError(f"pcomm: the wait timed out after {seconds:g}s; the transfer goes on")
        try:
            if not self.has_ended:
                self._collect(seconds)
        finally:
            self._turn.release()

    def end_unattended(self) -> None:
        BackgroundThread(lambda: self.await_end(None))

    def is_completed(self) -> bool:
        if not self.has_ended and self._turn.acquire(blocking=False):
            try:
                if not self.has_ended and _native.test(self._request):
                    self._collect(None)
            finally:
                self._turn.release()
        return self.has_ended

    def give_up(self, error: BaseException) -> None:
        with self._turn:
            if not self.has_ended:
                self.end(error)

    def end(self, error: BaseException | None) -> None:
        _native.release(self._request)
        self._pending.discard(self)
        super().end(error)

    def _source_rank(self) -> int:
        return super()._source_rank() if self._sends else self._source

    def _collect(self, seconds: float | None) -> None:
        try:
            source = _native.wait(self._request, self._group.timeout if seconds is None else seconds, heed_interrupts)
            if not self._sends:
                self._source = source
                write_back(self._tensors[0], self._data)
        except _native.Error as error:
            if seconds is not None and isinstance(error, _native.Timeout):
                raise self._group.failure(error) from None
            self.end(self._group.failure(error))
        except BaseException:
            self.end(dist.DistBackendError("pcomm: the wait was interrupted"))
            raise
        else:
            self.end(None)


class Transfers:
    """Keeps a group's transfers, and so their tensors, until they end. A program may drop the Work before that."""

    def __init__(self, group: Group) -> None:
        self._group = group
        self._pending: set[Transfer] = set()
        self._sweep_at = _FEWEST_TO_SWEEP

    def start(self, sends: bool, tensor: Tensor, peer: int, tag: int) -> Transfer:
        check([tensor])
        if len(self._pending) >= self._sweep_at:
            for transfer in self._pending.copy():
                transfer.is_completed()
            self._sweep_at = max(_FEWEST_TO_SWEEP, 2 * len(self._pending))
        return Transfer(self._group, self._pending, sends, tensor, peer, tag)

    def close(self) -> None:
        """Call this once the rank has left, when none can end any more."""
        for transfer in self._pending.copy():
            if not transfer.is_completed():
                transfer.give_up(dist.DistBackendError("pcomm: the process group has been destroyed"))
