# The Fortran bindings of the MPI face, with MPICH's ABI. Building them needs no Fortran compiler: the library
# is C++ over the C interface, and mpifort compiles the module.

load("//tools/starlark:merged_library.bzl", "merged_library")
load(":generate.bzl", "fortran_files")

package(default_visibility = [
    "//testing/mpi:__pkg__",
    "//tools/package:__pkg__",
])

fortran_files(
    name = "generated",
    header = "mpif.h",
    module = "mpi.F90",
    wrappers = "wrappers.cc",
)

# This needs a C interface beside it, which is //pcomm/mpi or libmpi.so.
merged_library(
    name = "fortran",
    srcs = [
        "arguments.h",
        "attributes.cc",
        "sentinels.cc",
        "sentinels.h",
        "special_cases.cc",
        "wrappers.cc",
    ],
    deps = [
        "//pcomm/mpi:fortran_attributes",
        "//pcomm/mpi/interface:mpich_abi",
    ],
    alwayslink = True,
)
