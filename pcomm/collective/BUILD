# Knows how the ranks of a group compute together: schedules over ordinary channels.

load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "collective",
    srcs = [
        "collective_plan.cc",
        "collectives.cc",
        "counts.cc",
        "erased.cc",
        "lane_mover.cc",
        "lanes.cc",
        "placement.cc",
        "plan_blocks.cc",
        "plan_reductions.cc",
        "planner.cc",
        "purpose.cc",
        "request.cc",
        "team.cc",
        "topology.cc",
    ],
    hdrs = [
        "buffer.h",
        "collective_plan.h",
        "collectives.h",
        "counts.h",
        "erased.h",
        "lane_mover.h",
        "lanes.h",
        "meeting.h",
        "placement.h",
        "planner.h",
        "purpose.h",
        "reductions.h",
        "request.h",
        "schedule.h",
        "team.h",
        "topology.h",
    ],
    visibility = ["//:internals"],
    deps = [
        "//pcomm:handles",
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
        "//pcomm/engine",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "collectives_test",
    timeout = "long",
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
