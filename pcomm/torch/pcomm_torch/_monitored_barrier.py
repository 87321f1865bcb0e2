"""A barrier in which rank 0 hears from each rank and then answers it, and so can name those that are missing.

Its errors use Gloo's words, which programs look for.
"""

import time

import torch
import torch.distributed as dist

from ._group import Group
from ._transfers import Transfers


def monitored_barrier(group: Group, transfers: Transfers, tag: int, seconds: float, waits_for_all: bool) -> None:
    if group.rank == 0:
        _monitor(group, transfers, tag, seconds, waits_for_all)
        return
    passed = torch.tensor(False, device="cpu")
    own, monitor = group.global_ranks[group.rank], group.global_ranks[0]
    failure = (
        f"Rank {own} successfully reached monitoredBarrier, but received errors while waiting for send/recv "
        f"from rank {monitor}"
    )
    try:
        transfers.start(True, passed, 0, tag).wait()
        transfers.start(False, passed, 0, tag).wait()
    except dist.DistBackendError as error:
        raise dist.DistBackendError(f"{failure}: {error}") from None
    if not passed:
        raise dist.DistBackendError(f"{failure}, which names the ranks that it has missed")


def _monitor(group: Group, transfers: Transfers, tag: int, seconds: float, waits_for_all: bool) -> None:
    deadline = time.monotonic() + seconds
    others = range(1, group.size)
    missed: dict[int, BaseException] = {}
    for peer in others:
        arrival = transfers.start(False, torch.tensor(False, device="cpu"), peer, tag)
        try:
            arrival.await_end(max(deadline - time.monotonic(), 0))
        except dist.DistBackendError as timed_out:
            arrival.give_up(timed_out)
        if (error := arrival.exception()) is not None:
            missed[group.global_ranks[peer]] = error
            if not waits_for_all:
                break
    answers = [transfers.start(True, torch.tensor(not missed, device="cpu"), peer, tag) for peer in others]
    if missed:
        ranks = f"Rank{'s' if waits_for_all else ''} {', '.join(map(str, missed))}"
        message = f"{ranks} failed to pass monitoredBarrier in {seconds * 1000:.0f} ms"
        if seconds == 0:
            message = f"Rank {group.global_ranks[0]} timed out in monitoredBarrier, as it had no time to wait"
        raise dist.DistBackendError(message) from next(iter(missed.values()))
    for answer in answers:
        answer.wait()
