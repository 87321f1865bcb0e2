# Knows which cells neighbouring ranks trade, and packs them straight into their channels.

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "erased_halo",
    srcs = [
        "erased_halo.cc",
        "exchange.cc",
        "exchange.h",
    ],
    hdrs = ["erased_halo.h"],
    deps = [
        ":grid_pattern",
        ":layouts",
        ":pattern",
        "//pcomm:handles",
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:status_macros",
        "//pcomm/collective:counts",
        "//pcomm/collective:erased",
        "//pcomm/collective:planner",
        "//pcomm/collective:purpose",
        "//pcomm/collective:team",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "grid_pattern",
    srcs = ["grid_pattern.cc"],
    hdrs = ["grid_pattern.h"],
    deps = [
        ":layouts",
        ":pattern",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "halo_plan",
    hdrs = ["halo_plan.h"],
    visibility = ["//pcomm:__pkg__"],
    deps = [
        ":erased_halo",
        ":layouts",
        "//pcomm:handles",
        "//pcomm/base:options",
        "//pcomm/base:status_macros",
        "//pcomm/collective:erased",
        "//pcomm/collective:reductions",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/types:span",
    ],
)

cc_library(
    name = "layouts",
    hdrs = ["layouts.h"],
    visibility = ["//pcomm:__pkg__"],
    deps = ["//pcomm/base:rank"],
)

cc_library(
    name = "pattern",
    srcs = ["pattern.cc"],
    hdrs = ["pattern.h"],
    deps = [
        ":layouts",
        "//pcomm/base:status_macros",
        "//pcomm/collective:erased",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "halo_plan_test",
    srcs = ["halo_plan_test.cc"],
    deps = [
        "//testing/suite:rig",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest_main",
    ],
)
