# Knows how the ranks of mpirun and srun find each other: through PMIx, loaded at run time.

load("@rules_cc//cc:defs.bzl", "cc_binary")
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

cc_binary(
    name = "libslow_pmix.so",
    testonly = True,
    srcs = [
        "abi.h",
        "slow_pmix.cc",
    ],
    copts = ["-fPIC"],
    # It calls nothing of the real library by name, but must bring that along.
    linkopts = [
        "-Wl,--no-as-needed",
        "-lpmix",
    ],
    linkshared = True,
    tags = ["manual"],
    deps = ["@openmpi"],
)
