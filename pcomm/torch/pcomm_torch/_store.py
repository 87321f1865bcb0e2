"""Lets the ranks of a new group exchange their addresses through PyTorch's store.

A store outlives the groups that used it: after a restart by torchrun, or a second `init_process_group`, the same keys
hold what earlier processes left, at any stage. So the ranks first agree on a fresh prefix:

    each other rank                             rank 0
    sets hello/RANK to a random word    --->    reads hello/RANK, which may be stale
    waits for welcome/WORD              <---    sets welcome/WORD to the prefix
    sets PREFIX/0/RANK                  --->    repeats both steps until that key exists
"""

import time
import uuid
from collections.abc import Callable
from datetime import timedelta

import torch.distributed as dist
from torch._C._distributed_c10d import PrefixStore, Store

_LONGEST_PAUSE = 0.05


class Meeting:
    def __init__(self, store: Store, rank: int, size: int, timeout: timedelta) -> None:
        self._store = PrefixStore("pcomm", store)
        self._rank = rank
        self._size = size
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout.total_seconds()
        self._prefix = uuid.uuid4().hex if rank == 0 else self._ask_for_prefix()
        self._round = 0

    def all_gather(self, own: bytes) -> bytes:
        keys = [f"{self._prefix}/{self._round}/{rank}" for rank in range(self._size)]
        self._store.set(keys[self._rank], own.hex())
        missing = [rank for rank in range(self._size) if rank != self._rank]
        welcomes = self._rank == 0 and self._round == 0

        def find_missing() -> list[int]:
            if welcomes:
                missing[:] = [rank for rank in missing if not self._store.check([keys[rank]])]
                for rank in missing:
                    self._welcome(rank)
            elif self._store.check(keys):
                missing.clear()
            return missing

        if self._poll(find_missing):
            raise self._timed_out([rank for rank in missing if not self._store.check([keys[rank]])])
        self._round += 1
        return bytes.fromhex(b"".join(self._store.multi_get(keys)).decode())

    def _welcome(self, rank: int) -> None:
        if self._store.check([f"hello/{rank}"]):
            self._store.set(f"welcome/{self._store.get(f'hello/{rank}').decode()}", self._prefix)

    def _ask_for_prefix(self) -> str:
        word = uuid.uuid4().hex
        self._store.set(f"hello/{self._rank}", word)
        if self._poll(lambda: [] if self._store.check([f"welcome/{word}"]) else [0]):
            raise self._timed_out([0])
        return self._store.get(f"welcome/{word}").decode()

    def _poll(self, find_missing: Callable[[], list[int]]) -> list[int]:
        """Returns the ranks that are missing in the end. The store's own wait would not heed Ctrl-C."""
        pause = 0.0002
        while (missing := find_missing()) and time.monotonic() < self._deadline:
            time.sleep(pause)
            pause = min(1.2 * pause, _LONGEST_PAUSE)
        return missing

    def _timed_out(self, missing: list[int]) -> dist.DistStoreError:
        ranks = ", ".join(f"rank {rank}" for rank in missing)
        return dist.DistStoreError(
            f"pcomm: timed out after {self._timeout.total_seconds():g}s waiting for {ranks} of the new group to join"
        )
