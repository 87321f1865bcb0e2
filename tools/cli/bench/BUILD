# Knows how to measure a channel between two ranks.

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
        "//pcomm",
        "//pcomm/base:errors",
        "//pcomm/base:status_macros",
        "//tools/cli:frame_file",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)
