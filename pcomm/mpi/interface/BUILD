# Knows the names, values and signatures of the MPI interface, and makes mpi.h of them.

load("@rules_cc//cc:defs.bzl", "cc_library")
load(":generate.bzl", "mpi_header")

exports_files(
    ["mpi.h.in"],
    visibility = ["//pcomm/mpi:__subpackages__"],
)

[
    (
        mpi_header(
            name = abi + "_header",
            out = abi + "/mpi.h",
            is_standard = abi == "standard",
        ),
        cc_library(
            name = abi + "_abi",
            hdrs = [abi + "/mpi.h"],
            includes = [abi],
            visibility = ["//pcomm/mpi:__subpackages__"],
        ),
    )
    for abi in [
        "mpich",
        "standard",
    ]
]
