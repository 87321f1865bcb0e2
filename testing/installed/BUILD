# tools/deployments builds these programs against an installation. This target gives clang-tidy its flags.

load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "both_interfaces",
    srcs = ["both_interfaces.cc"],
    deps = [
        "//pcomm",
        "//pcomm/mpi",
    ],
)
