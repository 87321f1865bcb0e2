"""Solves Poisson's equation on a square with PETSc, in three ways. tools/prebuilt runs it."""

from typing import Any

from mpi4py import MPI  # type: ignore
from petsc4py import PETSc  # type: ignore

SIDE = 64


def laplacian() -> Any:
    matrix = PETSc.Mat().createAIJ(SIDE * SIDE, nnz=(5, 2))
    for row in range(*matrix.getOwnershipRange()):
        y, x = divmod(row, SIDE)
        matrix[row, row] = 4.0
        for near_y, near_x in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if 0 <= near_y < SIDE and 0 <= near_x < SIDE:
                matrix[row, near_y * SIDE + near_x] = -1.0
    matrix.assemble()
    return matrix


def solve(matrix: Any, preconditioner: str) -> str:
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setType("cg")
    solver.setTolerances(rtol=1e-10)
    solver.getPC().setType(preconditioner)
    if preconditioner == "lu":
        solver.getPC().setFactorSolverType("mumps")
    solution, source = matrix.createVecs()
    source.set(1.0)
    solver.solve(source, solution)
    assert solver.getConvergedReason() > 0
    # The order of a sum may change the digits after these.
    return f"{preconditioner}: {solver.getIterationNumber()} iterations, norm {solution.norm():.7e}"


def main() -> None:
    matrix = laplacian()
    PETSc.Sys.Print(MPI.Get_library_version().splitlines()[0])
    # MUMPS calls MPI from Fortran.
    for preconditioner in ("hypre", "gamg", "lu"):
        PETSc.Sys.Print(solve(matrix, preconditioner))


main()
