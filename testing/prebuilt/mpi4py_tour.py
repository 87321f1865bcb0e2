"""Goes through the chapters of MPI with mpi4py, and prints what each rank got. tools/prebuilt runs it."""

from typing import Any

import numpy  # type: ignore
from mpi4py import MPI  # type: ignore

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE


def objects() -> Any:
    """Python objects travel by matched probes."""
    request = WORLD.isend({"from": RANK, "padding": "x" * 100_000}, NEXT)
    letter = WORLD.recv(source=PREVIOUS)
    request.wait()
    return letter["from"], len(letter["padding"]), WORLD.allreduce([RANK])


def datatypes() -> Any:
    grid = numpy.arange(12.0).reshape(3, 4) + 100 * RANK
    column = MPI.DOUBLE.Create_vector(3, 1, 4).Commit()
    got = numpy.empty(3)
    WORLD.Sendrecv([grid, 1, column], NEXT, recvbuf=got, source=PREVIOUS)
    return got.tolist(), column.decode()[1]


def collectives() -> Any:
    numbers = numpy.arange(1 << 18) * (RANK + 1)
    WORLD.Iallreduce(MPI.IN_PLACE, numbers).Wait()
    swapped = numpy.empty(SIZE, dtype=int)
    WORLD.Alltoall(numpy.arange(SIZE) + 10 * RANK, swapped)
    return int(numbers.sum()), swapped.tolist()


def communicators() -> Any:
    ring = WORLD.Create_cart([SIZE], periods=[True])
    half = WORLD.Split(RANK % 2, -RANK)
    return ring.neighbor_allgather(RANK), half.allgather(RANK)


def errors() -> Any:
    try:
        WORLD.Send(b"", SIZE)
    except MPI.Exception as error:
        return error.Get_error_class()
    return None


def main() -> None:
    lines = [MPI.Get_library_version().splitlines()[0]]
    for chapter in (objects, datatypes, collectives, communicators, errors):
        lines.append(f"{chapter.__name__}: {WORLD.gather(chapter())}")
    if RANK == 0:
        print("\n".join(lines))


main()
