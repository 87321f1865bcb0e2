# Knows how to tell users what each codec mode would do for their data.

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "codec",
    srcs = ["report.cc"],
    hdrs = ["report.h"],
    visibility = ["//tools:__subpackages__"],
    deps = [
        "//pcomm/base:status_macros",
        "//pcomm/codec",
        "//tools/cli:frame_file",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

cc_test(
    name = "report_test",
    size = "small",
    srcs = ["report_test.cc"],
    deps = [
        ":codec",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest_main",
    ],
)
