# Knows an exchange that repeats. tools/race builds the same source against Open MPI too.

load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "link",
    srcs = ["link.cc"],
    tags = ["unsanitized"],
    deps = ["//pcomm/mpi"],
)
