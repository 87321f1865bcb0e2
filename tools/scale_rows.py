"""The race's scale rows: what idle things cost, and how costs grow. docs/speed.md has the method."""

import os
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PCOMM = "bazel-bin/tools/pcomm"
# A network namespace keeps mpirun and UCX off the machine's interfaces.
ISOLATED = [PCOMM, "run", "-n", "1", "--hosts", "1", "--"]
IDLE_CHANNELS = 10_000


@dataclass
class Figure:
    case: str
    value: float
    limit: float
    unit: str

    @property
    def met(self) -> bool:
        return self.value <= self.limit


def command_for(case: str, count: int = 0, ranks: int = 2) -> list[str]:
    return [*ISOLATED, PCOMM, "run", "-n", str(ranks), "--", "bazel-bin/tools/benchmarks/scale/scale", case, str(count)]


def output_of(command: list[str], transport: str = "auto") -> str:
    environment = os.environ | {"PCOMM_TRANSPORT": transport}
    return subprocess.run(
        command, cwd=ROOT, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, env=environment
    ).stdout


def medians(command: list[str], runs: int, transport: str = "auto") -> dict[str, float]:
    values = defaultdict(list)
    for _ in range(runs):
        for line in output_of(command, transport).splitlines():
            if line.startswith("result\t"):
                _, name, value = line.split("\t")
                values[name].append(float(value))
    return {name: statistics.median(each) for name, each in values.items()}


def idle_channels(runs: int) -> Iterator[Figure]:
    idle = medians(command_for("idle-channels", IDLE_CHANNELS), runs)
    yield Figure("10,000 idle channels: latency at 8 B", idle["slowdown"], 1.1, "times")
    yield Figure("10,000 idle channels: opening", idle["opening"], 1, "s")
    yield Figure("10,000 idle channels: descriptors", idle["descriptors"], IDLE_CHANNELS / 100, "in all")
    yield Figure("a channel beyond its slots: sender", idle["sender"], 1024, "B")
    yield Figure("a channel beyond its slots: receiver", idle["receiver"], 1024, "B")


def idle_peers() -> Iterator[Figure]:
    few, many = 4, 64
    for transport in ("shm", "ucx"):
        less, more = (medians(command_for("idle-peers", ranks=ranks), 1, transport)["bytes"] for ranks in (few, many))
        yield Figure(f"a peer never talked to: {transport}", (more - less) / (many - few), 1024, "B")


def start(mpi: Path, runs: int) -> Figure:
    def seconds(command: list[str]) -> float:
        began = time.perf_counter()
        output_of(command)
        return time.perf_counter() - began

    mpirun = [*ISOLATED, str(mpi / "bin/mpirun"), "--allow-run-as-root", "-n", "64", "--oversubscribe"]
    mpirun += "--bind-to none --mca mpi_yield_when_idle 1 --mca pml ob1 --mca btl self,sm".split()
    mpirun += ["bazel-bin/tools/benchmarks/race"]
    ratios = [seconds(command_for("start", ranks=64)) / seconds(mpirun) for _ in range(runs)]
    return Figure("64 ranks start, meet and leave", statistics.median(ratios), 0.5, "of mpirun's time")


def idle_rank() -> Iterator[Figure]:
    transports = ("shm", "ucx-chunked", "ucx-put")
    with ThreadPoolExecutor(len(transports)) as pool:
        shares = pool.map(lambda transport: medians(command_for("idle-rank", 10), 1, transport)["share"], transports)
    for transport, share in zip(transports, shares):
        yield Figure(f"a rank waits for 10 s: {transport}", 100 * share, 1, "% of a core")


def death(runs: int) -> Iterator[Figure]:
    for transport, limit in (("shm", 100), ("ucx-chunked", 1000), ("ucx-put", 1000)):
        slowest = max(medians(command_for("death"), 1, transport)["seconds"] for _ in range(runs))
        yield Figure(f"a death is noticed: {transport}", 1000 * slowest, limit, "ms")


def tenfold(runs: int) -> Iterator[Figure]:
    commands = {
        "channels": [command_for("channels", count) for count in (10_000, 100_000)],
        "peers": [command_for("peers", ranks=1 + peers) for peers in (12, 120)],
        "queued messages": [command_for("queued-messages", count) for count in (10_000, 100_000)],
        "bytes": [command_for("mebibytes", count) for count in (64, 640)],
    }
    for things, pair in commands.items():
        less, more = (medians(command, runs) for command in pair)
        yield Figure(f"ten times the {things}: time", more["seconds"] / less["seconds"], 12, "times")
        yield Figure(f"ten times the {things}: memory", more["bytes"] / less["bytes"], 12, "times")


def collective_memory() -> Iterator[Figure]:
    for ranks, kibibytes in ((16, 64), (64, 5)):
        kept = medians(command_for("all-to-all", kibibytes << 10, ranks), 1)
        case = f"all-to-all of {kibibytes} KiB, {ranks} ranks: memory"
        yield Figure(case, kept["bytes"] / kept["arrays"], 8, "times its arrays")
    one, ten = (medians(command_for("groups", count, 16), 1)["bytes"] for count in (1, 10))
    yield Figure("ten groups: memory", ten / one, 1.5, "times one's")


def measure(mpi: Path, runs: int) -> list[Figure]:
    idle = [*idle_channels(runs), *idle_peers(), start(mpi, runs), *idle_rank()]
    return [*idle, *death(runs), *tenfold(runs), *collective_memory()]


def print_table(figures: list[Figure]) -> None:
    print(f"{'row':<11}{'case':<40}{'result':>10}{'limit':>8}  {'':<18}target")
    for each in figures:
        verdict = "met" if each.met else "MISSED"
        print(f"{'scale':<11}{each.case:<40}{each.value:>10.3f}{each.limit:>8g}  {each.unit:<18}{verdict}")
