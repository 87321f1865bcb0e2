# Knows how to start the ranks of a job on this machine, and see them to their end.

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "launch",
    srcs = ["launch.cc"],
    hdrs = ["launch.h"],
    visibility = ["//:internals"],
    deps = [
        ":options",
        ":rank_process",
        ":report",
        ":supervisor",
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "options",
    hdrs = ["options.h"],
    visibility = ["//:internals"],
    deps = ["@com_google_absl//absl/time"],
)

cc_library(
    name = "children",
    srcs = ["children.cc"],
    hdrs = ["children.h"],
    deps = ["@com_google_absl//absl/strings"],
)

cc_library(
    name = "hosts",
    srcs = ["hosts.cc"],
    hdrs = ["hosts.h"],
    deps = [
        ":netlink",
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:local_socket",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

cc_library(
    name = "netlink",
    srcs = ["netlink.cc"],
    hdrs = ["netlink.h"],
    deps = [
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "output",
    srcs = ["output.cc"],
    hdrs = ["output.h"],
    deps = [
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "rank_process",
    srcs = ["rank_process.cc"],
    hdrs = ["rank_process.h"],
    deps = [
        ":options",
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/boot/launcher:protocol",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "report",
    srcs = ["report.cc"],
    hdrs = ["report.h"],
    deps = [
        ":options",
        "//pcomm/base:descriptor",
        "//pcomm/base:wire",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "supervisor",
    srcs = ["supervisor.cc"],
    hdrs = ["supervisor.h"],
    deps = [
        ":children",
        ":hosts",
        ":options",
        ":output",
        ":rank_process",
        ":report",
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:local_socket",
        "//pcomm/base:status_macros",
        "//pcomm/boot/launcher:server",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "subprocess",
    testonly = True,
    srcs = ["subprocess.cc"],
    hdrs = ["subprocess.h"],
    visibility = ["//:internals"],
    deps = ["//pcomm/base:descriptor"],
)

cc_test(
    name = "launch_test",
    size = "small",
    srcs = [
        "hosts_test.cc",
        "join_test.cc",
        "launch_test.cc",
        "output_test.cc",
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
