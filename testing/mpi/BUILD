# Tests the MPI face through mpi.h, a file for each chapter of the standard.

load("//testing:defs.bzl", "pcomm_test")
load("//tools/starlark:merged_library.bzl", "merged_library")

[
    merged_library(
        name = name + "_test_cases",
        testonly = True,
        srcs = [
            "collectives_test.cc",
            "communicators_test.cc",
            "datatypes_test.cc",
            "environment_test.cc",
            "files_test.cc",
            "messages_test.cc",
            "support.h",
            "topologies_test.cc",
            "windows_test.cc",
        ] + (["fortran_test.cc"] if name == "mpich_abi" else []),
        deps = [
            library,
            "//pcomm",
            "//testing",
            "@com_google_googletest//:gtest",
        ] + (["//pcomm/mpi/fortran"] if name == "mpich_abi" else []),
        alwayslink = True,
    )
    for name, library in {
        "mpich_abi": "//pcomm/mpi",
        "standard_abi": "//pcomm/mpi:with_standard_abi",
    }.items()
]

pcomm_test(
    name = "mpich_abi_test",
    srcs = [],
    hosts = [
        1,
        2,
    ],
    ranks = [5],
    deps = [":mpich_abi_test_cases"],
)

pcomm_test(
    name = "standard_abi_test",
    srcs = [],
    ranks = 3,
    tags = ["unsanitized"],
    deps = [":standard_abi_test_cases"],
)
