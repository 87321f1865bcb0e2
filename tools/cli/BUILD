# Knows the command line of the `pcomm` program.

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
        "run.cc",
        "subcommand.h",
        "trace_file.cc",
        "trace_file.h",
    ],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//pcomm",
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:status_macros",
        "//pcomm/boot",
        "//pcomm/codec",
        "//tools/cli/bench",
        "//tools/cli/bench:frame_file",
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

merged_test(
    name = "cli_test",
    size = "small",
    srcs = [
        "bench_test.cc",
        "cli_test.cc",
    ],
    data = [
        "check_trace.py",
        "//examples:cg",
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
