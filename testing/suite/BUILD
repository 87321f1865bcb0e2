# The tests that run on every carrier and in the simulator, and their rig.

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//testing:defs.bzl", "pcomm_test")
load("//tools/starlark:merged_library.bzl", "merged_test")

package(
    default_testonly = True,
    default_visibility = ["//:internals"],
)

cc_library(
    name = "channel_ends",
    srcs = ["channel_ends.cc"],
    hdrs = ["channel_ends.h"],
    deps = [
        ":pattern",
        ":rig",
        "//pcomm",
    ],
)

cc_library(
    name = "matchers",
    srcs = ["matchers.cc"],
    hdrs = ["matchers.h"],
    deps = [
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest",
    ],
)

cc_library(
    name = "pattern",
    srcs = ["pattern.cc"],
    hdrs = ["pattern.h"],
    deps = [
        "//pcomm",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "repeated_messages",
    srcs = ["repeated_messages.cc"],
    hdrs = ["repeated_messages.h"],
    deps = [
        "//pcomm",
        "//pcomm/runtime",
    ],
)

cc_library(
    name = "rig",
    srcs = ["rig.cc"],
    hdrs = ["rig.h"],
    deps = [
        ":matchers",
        "//pcomm",
        "//pcomm/runtime",
        "//testing/sim",
        "//tools/launch",
        "@com_google_absl//absl/base:config",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
        "@com_google_googletest//:gtest",
    ],
)

merged_test(
    name = "channels_test",
    timeout = "long",
    srcs = [
        "channel_delivery_test.cc",
        "channel_ending_test.cc",
        "channel_opening_test.cc",
        "group_test.cc",
    ],
    deps = [
        ":channel_ends",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest_main",
    ],
)

merged_test(
    name = "threads_test",
    timeout = "long",
    srcs = [
        "channel_threads_test.cc",
        "tagged_threads_test.cc",
    ],
    tags = ["tsan"],
    deps = [
        ":channel_ends",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest_main",
    ],
)

merged_test(
    name = "messages_test",
    timeout = "long",
    srcs = [
        "budget_test.cc",
        "cancel_test.cc",
        "dropped_group_test.cc",
        "handler_test.cc",
        "multicast_test.cc",
        "region_test.cc",
        "scope_test.cc",
    ],
    apart = ["tagged_test.cc"],
    deps = [
        ":channel_ends",
        ":pattern",
        ":rig",
        "//testing/sim",
        "@com_google_googletest//:gtest_main",
    ],
)

merged_test(
    name = "services_test",
    timeout = "long",
    srcs = [
        "compression_test.cc",
        "insight_test.cc",
        "lost_host_test.cc",
        "repeated_messages_test.cc",
    ],
    deps = [
        ":channel_ends",
        ":repeated_messages",
        "//pcomm/net",
        "//pcomm/runtime",
        "//pcomm/telemetry",
        "//testing",
        "//testing/faults:ranks",
        "//testing/sim",
        "//tools/launch",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
        "@com_google_googletest//:gtest_main",
    ],
)

pcomm_test(
    name = "repeated_mpi_test",
    srcs = ["repeated_mpi_test.cc"],
    # The checks would report the truncation, and buffer no send.
    env = {"PCOMM_CHECK": "off"},
    hosts = 2,
    ranks = 2,
    deps = [
        ":repeated_messages",
        "//pcomm",
        "//pcomm/mpi",
        "//testing",
        "@com_google_googletest//:gtest",
    ],
)

cc_test(
    name = "huge_transfer_test",
    size = "large",
    srcs = ["huge_transfer_test.cc"],
    tags = ["manual"],
    deps = [
        ":pattern",
        ":rig",
        "@com_google_googletest//:gtest_main",
    ],
)
