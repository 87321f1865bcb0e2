"""The Work that an asynchronous call returns, and its future."""

import copy
import signal
import threading
from collections.abc import Callable
from datetime import timedelta

import torch.distributed as dist
from torch import Tensor
from torch.futures import Future

from . import _native

NO_TIMEOUT = timedelta(0)

# Maps each pending operation that has a future to the count of interrupts when it got that.
_with_futures: dict["Operation", int] = {}


class BackgroundThread(threading.Thread):
    def __init__(self, target: Callable[[], None]) -> None:
        super().__init__(target=target, name="pcomm", daemon=True)
        self.start()


def heed_interrupts() -> None:
    """Fails a wait in the background after Ctrl-C, if the program may be waiting for a future.

    PyTorch waits for a future without looking for signals, as in DDP's backward pass.
    """
    if isinstance(threading.current_thread(), BackgroundThread):
        counts = set(_with_futures.copy().values())
        if counts and counts != {_native.count_interrupts()}:
            if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                raise _native.Error("the wait was interrupted")


class _Inquiry(threading.local):
    found: list["Operation"] | None = None


_inquiry = _Inquiry()


def operation_within(work: dist.Work) -> "Operation | None":
    """Returns the operation that PyTorch has wrapped in `work`, if any. Only `wait` and `get_future` reach that."""
    found: list[Operation] = []
    _inquiry.found = found
    try:
        work.get_future()
    except RuntimeError:
        pass  # Another backend's work need not have a future.
    finally:
        _inquiry.found = None
    return found[0] if found else None


class Operation(dist.Work):
    """Subclasses say how the operation comes to its end. All methods are thread-safe."""

    def __init__(self, tensors: list[Tensor]) -> None:
        super().__init__()
        self._tensors = tensors
        self._lock = threading.Lock()
        # Only copies of this are raised. A traceback would hold the caller's frames in a cycle, and so its model.
        self._error: BaseException | None = None
        self._outcome: Future[list[Tensor]] | None = None
        self._future: Future[list[Tensor]] | None = None
        self.has_ended = False

    def await_end(self, seconds: float | None) -> None:
        raise NotImplementedError

    def end_unattended(self) -> None:
        """Sees to it that the operation ends although nobody calls `wait`."""

    def end(self, error: BaseException | None) -> None:
        """Runs the future's callbacks too."""
        with self._lock:
            self._error = copy.copy(error)
            self.has_ended = True
            _with_futures.pop(self, None)
            outcome = self._outcome
        if outcome is not None:
            outcome.set_result([])

    def wait(self, timeout: timedelta = NO_TIMEOUT) -> bool:
        self.await_end(timeout.total_seconds() if timeout > NO_TIMEOUT else None)
        if self._error is not None:
            raise copy.copy(self._error)
        return True

    def get_future(self) -> Future[list[Tensor]]:
        if _inquiry.found is not None:
            _inquiry.found.append(self)
            return Future()
        with self._lock:
            if self._future is not None:
                return self._future
            self._outcome = Future()
            # C++ takes what `set_exception` stores for a value, and sees an error only if a callback has raised it.
            self._future = self._outcome.then(lambda _: self._result_or_error())
            has_ended = self.has_ended
            if not has_ended:
                _with_futures[self] = _native.count_interrupts()
        if has_ended:
            self._outcome.set_result([])
        else:
            self.end_unattended()
        return self._future

    def is_completed(self) -> bool:
        return self.has_ended

    def is_success(self) -> bool:
        return self._error is None

    def exception(self) -> BaseException | None:
        return self._error

    def result(self) -> list[Tensor]:
        if not self.is_completed():
            raise RuntimeError("the work has not completed; call wait() before result()")
        return self._result_or_error()

    def _source_rank(self) -> int:
        raise RuntimeError("only a receive has a source rank")

    def source_rank(self) -> int:
        return self._source_rank()

    def _result_or_error(self) -> list[Tensor]:
        if self._error is not None:
            raise copy.copy(self._error)
        return self._tensors
