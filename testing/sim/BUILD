# Knows how to run many ranks in one process, on virtual time, as a seed decides.

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "fiber",
    srcs = ["fiber.cc"],
    hdrs = ["fiber.h"],
    deps = [
        "//pcomm/base:errors",
        "@com_google_absl//absl/base:config",
        "@com_google_absl//absl/memory",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "scheduler",
    srcs = ["scheduler.cc"],
    hdrs = ["scheduler.h"],
    deps = [
        ":fiber",
        "//pcomm/base:platform",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "sim_carrier",
    srcs = ["sim_carrier.cc"],
    hdrs = ["sim_carrier.h"],
    deps = [
        ":scheduler",
        ":sim_memory",
        "//pcomm/base:platform",
        "//pcomm/base:status_macros",
        "//pcomm/base:wire",
        "//pcomm/carrier",
        "@com_google_absl//absl/container:btree",
    ],
)

cc_library(
    name = "sim_memory",
    srcs = ["sim_memory.cc"],
    hdrs = ["sim_memory.h"],
    deps = [
        "//pcomm/base:errors",
        "//pcomm/carrier:pool",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "sim_platform",
    hdrs = ["sim_platform.h"],
    deps = [
        ":scheduler",
        "//pcomm/base:platform",
        "//pcomm/base:status_macros",
    ],
)

cc_library(
    name = "simulator",
    srcs = ["simulator.cc"],
    hdrs = ["simulator.h"],
    visibility = ["//:internals"],
    deps = [
        ":scheduler",
        ":sim_carrier",
        ":sim_platform",
        "//pcomm",
        "//pcomm/base:errors",
        "//pcomm/engine",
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
        ":simulator",
        "//pcomm",
        "//testing/suite:matchers",
        "//testing/suite:pattern",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)
