# Knows how the ranks of mpirun and srun find each other: through PMIx, loaded at run time.

load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "pmix",
    srcs = [
        "abi.h",
        "client.cc",
        "client.h",
        "pmix.cc",
    ],
    hdrs = ["pmix.h"],
    visibility = ["//pcomm/boot:__pkg__"],
    deps = [
        "//pcomm/base:errors",
        "//pcomm/base:fence",
        "//pcomm/base:options",
        "//pcomm/base:status_macros",
        "//pcomm/boot:deadline",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)
