# Knows how to run many ranks in one process, on virtual time, as a seed decides.

load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "sim",
    testonly = True,
    srcs = [
        "faults.cc",
        "faults.h",
        "fiber.cc",
        "fiber.h",
        "scheduler.cc",
        "scheduler.h",
        "sim_carrier.cc",
        "sim_carrier.h",
        "sim_memory.cc",
        "sim_memory.h",
        "sim_platform.h",
        "simulator.cc",
    ],
    hdrs = ["simulator.h"],
    # A workspace that uses pcomm may well have a testing/ of its own.
    include_prefix = "pcomm/testing",
    strip_include_prefix = "/testing/sim",
    visibility = ["//visibility:public"],
    deps = [
        "//pcomm",
        "//pcomm/base:errors",
        "//pcomm/base:mutex",
        "//pcomm/base:platform",
        "//pcomm/base:status_macros",
        "//pcomm/base:wire",
        "//pcomm/carrier",
        "//pcomm/core",
        "//pcomm/memory",
        "//pcomm/ring:gate",
        "//pcomm/runtime",
        "//pcomm/telemetry",
        "@com_google_absl//absl/base:config",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/memory",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

cc_test(
    name = "sim_test",
    srcs = ["simulator_test.cc"],
    deps = [
        ":sim",
        "//pcomm",
        "//pcomm/base:mutex",
        "//pcomm/ring:gate",
        "//testing/suite:matchers",
        "//testing/suite:pattern",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)
