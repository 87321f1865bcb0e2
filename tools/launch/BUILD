# Knows how to start the ranks of a job on this machine, and see them to their end.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/starlark:merged_library.bzl", "merged_library", "merged_test")

merged_library(
    name = "launch",
    srcs = [
        "affinity.cc",
        "children.cc",
        "hosts.cc",
        "launch.cc",
        "netlink.cc",
        "output.cc",
        "placement.cc",
        "rank_process.cc",
        "report.cc",
        "signals.cc",
        "supervisor.cc",
    ],
    hdrs = [
        "affinity.h",
        "children.h",
        "clock.h",
        "hosts.h",
        "launch.h",
        "netlink.h",
        "output.h",
        "placement.h",
        "rank_process.h",
        "report.h",
        "signals.h",
        "supervisor.h",
    ],
    visibility = ["//:internals"],
    deps = [
        ":options",
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:local_socket",
        "//pcomm/base:status_macros",
        "//pcomm/base:wire",
        "//pcomm/boot/launcher:protocol",
        "//pcomm/boot/launcher:server",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

cc_library(
    name = "options",
    hdrs = ["options.h"],
    visibility = ["//:internals"],
    deps = ["@com_google_absl//absl/time"],
)

cc_library(
    name = "subprocess",
    testonly = True,
    srcs = ["subprocess.cc"],
    hdrs = ["subprocess.h"],
    visibility = [
        "//:internals",
        "//examples:__pkg__",
    ],
    deps = ["//pcomm/base:descriptor"],
)

merged_test(
    name = "launch_test",
    size = "small",
    srcs = [
        "hosts_test.cc",
        "join_test.cc",
        "launch_test.cc",
        "output_test.cc",
        "placement_test.cc",
        "terminal_test.cc",
        "test_support.h",
    ],
    deps = [
        ":launch",
        ":subprocess",
        "//pcomm/base:options",
        "//pcomm/base:status_macros",
        "//pcomm/base:system_limits",
        "//pcomm/boot/launcher:client",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)

cc_library(
    name = "is_rank",
    srcs = ["is_rank.cc"],
    hdrs = ["is_rank.h"],
    visibility = ["//:internals"],
    deps = ["//pcomm/boot/launcher:protocol"],
)
