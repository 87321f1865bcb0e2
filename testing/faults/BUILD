# Knows what a machine or a host program can do to a job, and the right outcome of each.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/starlark:merged_library.bzl", "merged_test")

cc_library(
    name = "ranks",
    testonly = True,
    srcs = [
        "firewall.cc",
        "ranks.cc",
    ],
    hdrs = [
        "firewall.h",
        "ranks.h",
    ],
    visibility = ["//:internals"],
    deps = [
        "//pcomm",
        "//testing/suite:matchers",
        "//testing/suite:pattern",
        "//testing/suite:rig",
        "//tools/launch",
        "//tools/launch:options",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
        "@com_google_googletest//:gtest",
    ],
)

merged_test(
    name = "faults_test",
    timeout = "long",
    srcs = [
        "guest_test.cc",
        "limits_test.cc",
        "machine_test.cc",
        "moments_test.cc",
        "network_test.cc",
        "recovery_test.cc",
        "revoke_test.cc",
        "timeout_test.cc",
    ],
    deps = [
        ":ranks",
        "//pcomm",
        "//pcomm/base:record_socket",
        "//pcomm/base:system_limits",
        "//pcomm/runtime",
        "//testing/sim",
        "//testing/suite:channel_ends",
        "//testing/suite:matchers",
        "//testing/suite:pattern",
        "//testing/suite:rig",
        "//tools/launch",
        "//tools/launch:subprocess",
        "@com_google_absl//absl/base:config",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)
