# The `pcomm` program, the Bazel wrapper, and the macro that declares pcomm's dependencies.

load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "pcomm",
    visibility = ["//visibility:public"],
    deps = ["//tools/cli:main"],
)
