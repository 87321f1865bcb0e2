# Knows what real MPI programs do. tools/race builds the same source against Open MPI and MPICH too.

load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "patterns",
    srcs = ["patterns.cc"],
    tags = ["unsanitized"],
    deps = ["//pcomm/mpi"],
)
