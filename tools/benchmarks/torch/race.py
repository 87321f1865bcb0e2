"""Races PyTorch's backends in the same processes, and prints results as //tools/benchmarks:race does.

tools/race starts it with `pcomm run`. Its one argument goes before the name of each case.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable

import torch
import torch.distributed as dist

Step = Callable[[], object]
BACKENDS = {"mpi": "gloo", "pcomm": "pcomm"}  # The race calls each peer "mpi".
ROUNDS = 15
STEPS = 5


def all_reduce(size: int) -> Callable[[dist.ProcessGroup], Step]:
    tensor = torch.zeros(size // 4)
    return lambda group: lambda: dist.all_reduce(tensor, group=group)


def training(group: dist.ProcessGroup) -> Step:
    network = torch.nn.Sequential(*[torch.nn.Linear(512, 512) for _ in range(8)])
    model = torch.nn.parallel.DistributedDataParallel(network, process_group=group)
    batch = torch.randn(16, 512)
    return lambda: model(batch).sum().backward()


def new_group(backend: str) -> dist.ProcessGroup:
    group = dist.new_group(backend=backend)
    assert isinstance(group, dist.ProcessGroup)
    return group


def nanoseconds_of(step: Step) -> float:
    dist.barrier()
    start = time.perf_counter_ns()
    for _ in range(STEPS):
        step()
    return (time.perf_counter_ns() - start) / STEPS


def main(prefix: str) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", rank=int(os.environ["PCOMM_RANK"]), world_size=int(os.environ["PCOMM_SIZE"]))
    groups = {team: new_group(backend) for team, backend in BACKENDS.items()}
    sizes = {"8 B": 8, "64 KiB": 1 << 16, "1 MiB": 1 << 20, "32 MiB": 1 << 25}
    cases = {f"all-reduce {name}": all_reduce(size) for name, size in sizes.items()} | {"DDP step": training}
    for case, make in cases.items():
        steps = {team: make(group) for team, group in groups.items()}
        rounds = [{team: nanoseconds_of(step) for team, step in steps.items()} for _ in range(ROUNDS)]
        for team in steps if dist.get_rank() == 0 else ():
            print("result", "torch", prefix + case, team, statistics.median(each[team] for each in rounds), sep="\t")
    dist.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1])
