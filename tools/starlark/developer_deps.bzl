"""Libraries that only this repository's benchmarks use."""

load(":installed_library.bzl", "installed_library")

# buildifier: disable=unnamed-macro
def developer_deps():
    installed_library(
        name = "openmpi",
        headers = ["mpi.h", "mpi_portable_platform.h"],
        prefix_variable = "PCOMM_MPI_PREFIX",
        targets = {":openmpi": ["mpi"]},
    )
