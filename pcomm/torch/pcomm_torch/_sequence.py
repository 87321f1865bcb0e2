"""Runs a group's collectives one after the other, in the order of their calls.

A blocking call runs on its own thread if it is next. All others run on the group's thread, as do the callbacks of
their futures.
"""

import queue
import threading
from collections import deque

import torch.distributed as dist
from torch import Tensor

from ._collectives import Step
from ._work import BackgroundThread, Operation


class Collective(Operation):
    def __init__(self, sequence: "Sequence", number: int, step: Step, seconds: float, tensors: list[Tensor]) -> None:
        super().__init__(tensors)
        self._sequence = sequence
        self._step: Step | None = step
        self._seconds = seconds
        self.settled = threading.Event()  # The callbacks have run too.
        self.number = number
        # Collectives that a callback starts follow those up to this number. Later ones may not have been called yet
        # on a rank where this one ends sooner.
        self.horizon = number

    def run(self) -> Exception | None:
        step, self._step = self._step, None
        assert step is not None
        try:
            step(self._seconds)
        except Exception as error:
            return error
        return None

    def end_unattended(self) -> None:
        self.horizon = self._sequence.count

    def await_end(self, seconds: float | None) -> None:
        if self._sequence.is_in_callback():
            self._sequence.run_through(self.number)
        elif not self.settled.wait(seconds):
            raise dist.DistBackendError(f"pcomm: the wait timed out after {seconds:g}s; the collective goes on")

    def is_completed(self) -> bool:
        return self.settled.is_set() or (self.has_ended and self._sequence.is_in_callback())


class Sequence:
    def __init__(self) -> None:
        self.count = 0
        self.turn = threading.Lock()  # Its holder is in the core.
        self._lock = threading.Lock()
        self.unsettled = 0  # While this is 0, a blocking call may take the turn.
        self._waiting: deque[Collective] = deque()
        self._active: list[Collective] = []  # Each but the last is in a callback.
        self._calls: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._thread: BackgroundThread | None = None
        self._is_closed = False

    def try_to_run(self, step: Step, seconds: float) -> bool:
        """Runs the step on this thread, unless others come before it."""
        if self.unsettled:
            return False
        with self.turn:
            self.count += 1
            step(seconds)
        return True

    def start(self, step: Step, seconds: float, tensors: list[Tensor]) -> Collective:
        if self.is_in_callback():
            # The callback may wait for the future, and so keep this thread from coming back for the step.
            self.run_through(self._active[-1].horizon)
            collective = Collective(self, 0, step, seconds, tensors)
            self._run(collective)
            return collective
        with self._lock:
            if self._is_closed:
                raise dist.DistBackendError("pcomm: the process group has been destroyed")
            self.count += 1
            self.unsettled += 1
            collective = Collective(self, self.count, step, seconds, tensors)
            self._waiting.append(collective)
            self._thread = self._thread or BackgroundThread(self._serve)
            self._calls.put(True)
        return collective

    def is_in_callback(self) -> bool:
        return threading.current_thread() is self._thread

    def run_through(self, number: int) -> None:
        while self._waiting and self._waiting[0].number <= number:
            self._run(self._waiting.popleft())
            with self._lock:
                self.unsettled -= 1

    def close(self, seconds: float | None) -> None:
        """Refuses further steps, and waits for at most so long until those that were started have ended."""
        with self._lock:
            self._is_closed = True
            self._calls.put(False)
        if self._thread is not None and not self.is_in_callback():
            self._thread.join(seconds)

    def _serve(self) -> None:
        while self._calls.get():
            self.run_through(self.count)

    def _run(self, collective: Collective) -> None:
        self._active.append(collective)
        with self.turn:
            error = collective.run()
        collective.end(error)
        self._active.pop()
        collective.settled.set()
