"""Libraries that only this repository's benchmarks and its wheel use."""

load(":installed_library.bzl", "installed_library")

# buildifier: disable=unnamed-macro
def developer_deps():
    installed_library(
        name = "openmpi",
        headers = ["mpi.h", "mpi_portable_platform.h"],
        prefix_variable = "PCOMM_MPI_PREFIX",
        targets = {":openmpi": ["mpi"]},
    )
    installed_library(
        name = "python_headers",
        headers = ["python3.13"],
        optional = True,
        prefix_variable = "PCOMM_PYTHON_PREFIX",
        targets = {":python_headers": []},
    )
