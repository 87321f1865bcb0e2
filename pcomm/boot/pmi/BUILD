# Knows how the ranks of MPICH's mpiexec find each other: through version 1 of the PMI wire protocol.

load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "pmi",
    srcs = [
        "client.cc",
        "client.h",
        "pmi.cc",
    ],
    hdrs = ["pmi.h"],
    visibility = ["//pcomm/boot:__pkg__"],
    deps = [
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:status_macros",
        "//pcomm/boot:deadline",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)
