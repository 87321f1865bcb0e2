# Knows how the ranks of a group compute together: schedules over ordinary channels.

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "buffer",
    hdrs = ["buffer.h"],
    deps = [
        ":erased",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "collective_plan",
    srcs = ["collective_plan.cc"],
    hdrs = ["collective_plan.h"],
    visibility = ["//pcomm:__pkg__"],
    deps = [
        ":erased",
        ":planner",
        ":purpose",
        ":reductions",
        ":team",
        "//pcomm:handles",
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "collectives",
    srcs = ["collectives.cc"],
    hdrs = ["collectives.h"],
    visibility = ["//pcomm:__pkg__"],
    deps = [
        ":erased",
        ":purpose",
        ":reductions",
        ":request",
        "//pcomm:handles",
        "//pcomm/base:options",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "counts",
    srcs = ["counts.cc"],
    hdrs = ["counts.h"],
    visibility = ["//pcomm/halo:__pkg__"],
    deps = [
        ":purpose",
        ":reductions",
        ":team",
        "//pcomm/base:options",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "courier",
    srcs = ["courier.cc"],
    hdrs = ["courier.h"],
    deps = [
        ":erased",
        ":lanes",
        ":meeting",
        ":purpose",
        ":schedule",
        "//pcomm/base:options",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "meeting",
    hdrs = ["meeting.h"],
    deps = [
        ":erased",
        ":schedule",
        ":topology",
    ],
)

cc_library(
    name = "erased",
    srcs = ["erased.cc"],
    hdrs = ["erased.h"],
    visibility = ["//pcomm/halo:__pkg__"],
    deps = [
        ":reductions",
        "//pcomm:handles",
    ],
)

cc_library(
    name = "lanes",
    srcs = ["lanes.cc"],
    hdrs = ["lanes.h"],
    deps = [
        ":purpose",
        ":schedule",
        ":topology",
        "//pcomm:handles",
        "//pcomm/base:options",
        "//pcomm/base:status_macros",
        "//pcomm/engine",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/status",
    ],
)

cc_library(
    name = "planner",
    srcs = [
        "plan_blocks.cc",
        "plan_reductions.cc",
        "planner.cc",
    ],
    hdrs = ["planner.h"],
    visibility = ["//pcomm/halo:__pkg__"],
    deps = [
        ":buffer",
        ":erased",
        ":meeting",
        ":schedule",
        ":topology",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "purpose",
    srcs = ["purpose.cc"],
    hdrs = ["purpose.h"],
    visibility = ["//pcomm/halo:__pkg__"],
    deps = [
        ":erased",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "reductions",
    hdrs = ["reductions.h"],
    visibility = ["//pcomm:__subpackages__"],
)

cc_library(
    name = "request",
    srcs = ["request.cc"],
    hdrs = ["request.h"],
    deps = [
        ":counts",
        ":erased",
        ":planner",
        ":purpose",
        ":team",
        "//pcomm:handles",
        "//pcomm/base:options",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "schedule",
    hdrs = ["schedule.h"],
    deps = [
        ":erased",
        ":topology",
    ],
)

cc_library(
    name = "team",
    srcs = ["team.cc"],
    hdrs = ["team.h"],
    visibility = ["//pcomm/halo:__pkg__"],
    deps = [
        ":buffer",
        ":courier",
        ":lanes",
        ":planner",
        ":purpose",
        ":schedule",
        ":topology",
        "//pcomm:handles",
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:status_macros",
        "//pcomm/engine",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "topology",
    srcs = ["topology.cc"],
    hdrs = ["topology.h"],
)

cc_test(
    name = "collectives_test",
    srcs = [
        "collective_plan_test.cc",
        "failures_test.cc",
        "results_test.cc",
        "simulated_test.cc",
    ],
    deps = [
        "//testing/sim",
        "//testing/suite:matchers",
        "//testing/suite:rig",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)
