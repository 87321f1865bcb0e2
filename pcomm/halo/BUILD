# Knows which cells neighbouring ranks trade, and packs them straight into their channels.

load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "halo",
    srcs = [
        "erased_halo.cc",
        "exchange.cc",
        "grid_pattern.cc",
        "pattern.cc",
        "shared_nodes.cc",
    ],
    hdrs = [
        "erased_halo.h",
        "exchange.h",
        "grid_pattern.h",
        "layouts.h",
        "pattern.h",
        "shared_nodes.h",
    ],
    visibility = ["//pcomm:__pkg__"],
    deps = [
        "//pcomm/base:errors",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
        "//pcomm/channel",
        "//pcomm/collective",
        "//pcomm/core",
        "//pcomm/datatype",
        "//pcomm/progress",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "halo_plan_test",
    timeout = "long",
    srcs = ["halo_plan_test.cc"],
    deps = [
        "//testing/suite:rig",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest_main",
    ],
)
