# Knows what a rank measures: counters, traces, and the words for a wait.

load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "telemetry",
    srcs = [
        "trace_file.cc",
        "tracer.cc",
        "traffic_counters.cc",
        "wait_description.cc",
    ],
    hdrs = [
        "open_spans.h",
        "telemetry.h",
        "trace_file.h",
        "tracer.h",
        "traffic_counters.h",
        "wait_clock.h",
        "wait_description.h",
    ],
    visibility = [
        "//pcomm/channel:__pkg__",
        "//pcomm/core:__pkg__",
        "//pcomm/p2p:__pkg__",
        "//pcomm/peer:__pkg__",
        "//pcomm/progress:__pkg__",
        "//pcomm/runtime:__pkg__",
        "//testing:__pkg__",
        "//testing/sim:__pkg__",
        "//testing/suite:__pkg__",
        "//tools/cli:__pkg__",
    ],
    deps = [
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:json",
        "//pcomm/base:platform",
        "//pcomm/base:stable_hash",
        "//pcomm/base:status_macros",
        "//pcomm/base:traffic",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)
