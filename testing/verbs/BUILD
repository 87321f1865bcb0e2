# Knows what pcomm must do on the verbs API. These tests need the two hosts of tools/softroce.

load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "verbs_test",
    srcs = ["verbs_test.cc"],
    tags = ["manual"],
    deps = [
        "//pcomm",
        "//testing/suite:matchers",
        "//testing/suite:pattern",
        "//testing/suite:rig",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)
