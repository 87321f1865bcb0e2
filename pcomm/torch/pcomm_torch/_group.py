"""Holds a process group's job, and words its errors."""

import os
import re

import torch.distributed as dist

from . import _native
from ._work import heed_interrupts

NO_MEMORY = (0, 0)


class Group:
    def __init__(self, handle: "_native.Group", rank: int, global_ranks: list[int], timeout: float) -> None:
        self.handle = handle
        self.rank = rank
        self.size = len(global_ranks)
        self.global_ranks = global_ranks
        self.timeout = timeout
        self.has_failed = False
        self._process = os.getpid()
        # Rank 0 may take the store with it, so no rank goes on while another still reads there.
        self.barrier(timeout)

    def barrier(self, timeout: float) -> None:
        self.perform("Barrier", ("uint8", 1), "", NO_MEMORY, NO_MEMORY, timeout)

    def perform(
        self,
        collective: str,
        element: "_native.Element",
        label: str,
        source: "_native.Memory",
        target: "_native.Memory",
        timeout: float,
        root: int = 0,
        reduction: str | None = None,
    ) -> None:
        try:
            _native.perform(
                self.handle, collective, element, label, source, target, root, reduction, timeout, heed_interrupts
            )
        except _native.Error as error:
            raise self.failure(error) from None

    def failure(self, error: _native.Error) -> dist.DistBackendError:
        """Notes the error, and returns it as PyTorch's, with the ranks that `dist.get_rank()` gives."""
        self.has_failed = True

        def rename(match: re.Match[str]) -> str:
            rank = int(match[1])
            return f"rank {self.global_ranks[rank]}" if rank < self.size else match[0]

        hint = "; a longer timeout can be given to init_process_group" if isinstance(error, _native.Timeout) else ""
        return dist.DistBackendError("pcomm: " + re.sub(r"\brank (\d+)", rename, str(error)) + hint)

    def is_inherited(self) -> bool:
        return os.getpid() != self._process

    def check_process(self) -> None:
        if self.is_inherited():
            raise dist.DistBackendError("pcomm: a forked child cannot use its parent's process group")
