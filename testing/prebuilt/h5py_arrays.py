"""Writes an HDF5 file on four ranks, and reads it back in other parts. tools/prebuilt runs it.

    h5py_arrays.py FILE independent|collective
"""

import contextlib
import sys
from typing import Any

import h5py  # type: ignore
import numpy  # type: ignore
from mpi4py import MPI  # type: ignore

SIDE = 600
WORLD = MPI.COMM_WORLD
WHOLE = numpy.arange(SIDE * SIDE, dtype="f8").reshape(SIDE, SIDE)


def parts_of(rank: int) -> dict[str, Any]:
    """Returns several ways to give each rank a quarter of the array."""
    half, quarter = SIDE // 2, SIDE // 4
    y, x = divmod(rank, 2)
    return {
        "rows": numpy.s_[rank * quarter : (rank + 1) * quarter, :],
        "blocks": numpy.s_[y * half : (y + 1) * half, x * half : (x + 1) * half],
        "columns": numpy.s_[:, rank::4],
        "lattice": numpy.s_[y::2, x::2],
        "listed": numpy.s_[:, [each for each in range(SIDE) if (each + each // 7) % 4 == rank]],
    }


def main(path: str, mode: str) -> None:
    layouts: dict[str, dict[str, Any]] = {"plain": {}, "chunked": {"chunks": (128, 50)}}
    if mode == "collective":
        # HDF5 compresses only in collective writes.
        layouts["compressed"] = {"chunks": (128, 50), "compression": "gzip"}

    def access(dataset: Any) -> Any:
        return dataset.collective if mode == "collective" else contextlib.nullcontext()

    with h5py.File(path, "w", driver="mpio", comm=WORLD) as file:
        file.attrs["ranks"] = WORLD.size
        for layout, options in layouts.items():
            for name, part in parts_of(WORLD.rank).items():
                dataset = file.create_dataset(f"{layout}/{name}", WHOLE.shape, WHOLE.dtype, **options)
                with access(dataset):
                    dataset[part] = WHOLE[part]

    answers = [MPI.Get_library_version().splitlines()[0]]
    with h5py.File(path, "r", driver="mpio", comm=WORLD) as file:
        for layout in layouts:
            total = 0.0
            for name, part in parts_of((WORLD.rank + 1) % 4).items():
                dataset = file[layout][name]
                with access(dataset):
                    values = dataset[part]
                assert numpy.array_equal(values, WHOLE[part]), f"{layout}/{name}"
                total += values.sum()
            answers.append(f"{mode}, {layout}: sum {WORLD.allreduce(total):.0f}")
    if WORLD.rank == 0:
        print("\n".join(answers))


main(*sys.argv[1:])
