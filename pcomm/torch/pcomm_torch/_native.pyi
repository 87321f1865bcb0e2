"""The core's calls, on addresses. None holds the interpreter's lock while it waits.

A call that waits takes a timeout in seconds, and a function `on_pause`. About every 50 ms it runs Python's signal
handlers and that function, and an exception from either ends it.
"""

from collections.abc import Callable
from typing import TypeAlias, type_check_only

class Error(Exception): ...
class Timeout(Error): ...

@type_check_only
class Group: ...

@type_check_only
class Request: ...

@type_check_only
class AllReducePlan: ...

# A dtype's name and size.
Element: TypeAlias = tuple[str, int]

# An address and a size in bytes. For a block per rank, the blocks' lengths follow, and then where they start unless
# they follow each other. Those two count elements.
Memory: TypeAlias = tuple[int, int] | tuple[int, int, list[int]] | tuple[int, int, list[int], list[int]]

def join(rank: int, size: int, all_gather: Callable[[bytes], bytes], /) -> Group:
    """Joins a new job. `all_gather` returns the bytes of all ranks, in their order."""

def shrink(group: Group, survivors: list[int], revokes: bool, timeout: float, on_pause: Callable[[], None], /) -> Group:
    """See Member::Shrink."""

def leave(group: Group, grace: float, /) -> None:
    """See Member::Leave. Further calls do nothing."""

def perform(
    group: Group,
    collective: str,
    element: Element,
    label: str,
    source: Memory,
    target: Memory,
    root: int,
    reduction: str | None,
    timeout: float,
    on_pause: Callable[[], None],
    /,
) -> None:
    """Runs the collective that has this name in the C++ API. The ranks must agree on `label`, which errors show."""

def plan_all_reduce(element: Element, label: str, reduction: str, size: int, /) -> AllReducePlan:
    """Looks up once what `perform` would for each all-reduce of `size` bytes in place."""

def all_reduce(
    group: Group, plan: AllReducePlan, address: int, timeout: float, on_pause: Callable[[], None], /
) -> None:
    """Runs it on the memory at `address`."""

def start_transfer(group: Group, sends: bool, peer: int, tag: int, element: Element, memory: Memory, /) -> Request:
    """Starts a send or a receive. A receive's peer is negative for any rank."""

def wait(request: Request, timeout: float, on_pause: Callable[[], None], /) -> int:
    """Returns the rank that a receive's message came from. One thread at a time may use a request."""

def test(request: Request, /) -> bool:
    """Returns whether `wait` would return at once."""

def release(request: Request, /) -> None:
    """Gives the request up if it has not ended. Its memory is not touched again."""

def count_interrupts() -> int:
    """See CountInterrupts."""
