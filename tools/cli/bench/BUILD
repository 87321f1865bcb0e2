# Knows how to measure a channel between two ranks.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/starlark:merged_library.bzl", "merged_library")

package(default_visibility = ["//tools/cli:__pkg__"])

merged_library(
    name = "bench",
    srcs = [
        "batches.h",
        "bench.cc",
        "replay.cc",
        "trial.cc",
        "trial.h",
    ],
    hdrs = [
        "bench.h",
        "replay.h",
    ],
    deps = [
        ":frame_file",
        "//pcomm",
        "//pcomm/base:errors",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

cc_library(
    name = "frame_file",
    srcs = ["frame_file.cc"],
    hdrs = ["frame_file.h"],
    deps = [
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
