# Knows the command line of the `pcomm` program.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/starlark:merged_library.bzl", "merged_library", "merged_test")

merged_library(
    name = "main",
    srcs = [
        "bench.cc",
        "codec.cc",
        "doctor.cc",
        "help.cc",
        "help.h",
        "main.cc",
        "quantities.h",
        "run.cc",
        "subcommand.h",
    ],
    visibility = ["//tools:__pkg__"],
    deps = [
        ":frame_file",
        "//pcomm",
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:spelling",
        "//pcomm/base:status_macros",
        "//pcomm/boot",
        "//pcomm/codec",
        "//pcomm/telemetry",
        "//tools/cli/bench",
        "//tools/cli/codec",
        "//tools/cli/doctor",
        "//tools/launch",
        "//tools/launch:is_rank",
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/flags:reflection",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

cc_library(
    name = "frame_file",
    srcs = ["frame_file.cc"],
    hdrs = ["frame_file.h"],
    visibility = [":__subpackages__"],
    deps = [
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

merged_test(
    name = "cli_test",
    size = "small",
    srcs = [
        "bench_test.cc",
        "cli_test.cc",
        "trace_test.cc",
    ],
    data = [
        "check_trace.py",
        "//examples:cg",
        "//examples:resilient",
        "//examples:train",
        "//tools:pcomm",
    ],
    deps = [
        "//pcomm/base:descriptor",
        "//testing",
        "//testing/suite:matchers",
        "//tools/cli/bench",
        "//tools/launch:subprocess",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)
