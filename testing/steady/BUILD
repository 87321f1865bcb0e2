# Knows how to count what a message costs: allocations, locks and system calls.

load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "steady_test",
    size = "small",
    srcs = [
        "meter.cc",
        "meter.h",
        "steady_test.cc",
    ],
    deps = [
        "//pcomm",
        "//pcomm/base:errors",
        "//pcomm/base:fence",
        "//testing",
        "//testing/suite:matchers",
        "@com_google_absl//absl/base:config",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)
