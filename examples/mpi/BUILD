# An MPI program that uses pcomm for one exchange. It needs PCOMM_MPI_PREFIX to name Open MPI.

load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "jacobi",
    srcs = ["jacobi.cc"],
    tags = ["manual"],
    deps = [
        "//pcomm",
        "@openmpi",
    ],
)
