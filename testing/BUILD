# Knows how to run users' tests and programs on several ranks. defs.bzl has the macros.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/starlark:merged_library.bzl", "merged_library", "merged_test")
load(":defs.bzl", "pcomm_binary", "pcomm_test")

cc_library(
    name = "testing",
    testonly = True,
    srcs = [
        "in_process.cc",
        "world.cc",
    ],
    hdrs = [
        "in_process.h",
        "world.h",
    ],
    # A workspace that uses pcomm may well have a testing/ of its own.
    include_prefix = "pcomm/testing",
    strip_include_prefix = "/testing",
    visibility = ["//visibility:public"],
    deps = [
        ":current_job",
        "//pcomm",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

# These three are public only because the macros name them in other packages.

exports_files(["layout.cc"])

cc_library(
    name = "internal_binary_start",
    srcs = ["binary_start.cc"],
    linkstatic = True,
    visibility = ["//visibility:public"],
    deps = [
        ":self_launch",
        "//pcomm",
        "//tools/launch:is_rank",
        "@com_google_absl//absl/strings:str_format",
    ],
    alwayslink = True,
)

merged_library(
    name = "internal_test_main",
    testonly = True,
    srcs = [
        "test_main.cc",
        "test_rank.cc",
        "test_rank.h",
        "watchdog.cc",
        "watchdog.h",
    ],
    linkstatic = True,
    visibility = ["//visibility:public"],
    deps = [
        ":cluster",
        ":current_job",
        ":journal",
        ":junit",
        ":self_launch",
        ":testing",
        ":verdict",
        "//pcomm",
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:local_socket",
        "//pcomm/base:status_macros",
        "//pcomm/boot",
        "//pcomm/mpi:test_hooks",
        "//pcomm/runtime",
        "//pcomm/telemetry",
        "//tools/launch:is_rank",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
        "@com_google_googletest//:gtest",
    ],
)

cc_library(
    name = "cluster",
    srcs = ["cluster.cc"],
    hdrs = ["cluster.h"],
    deps = [
        "//pcomm/base:errors",
        "//pcomm/base:status_macros",
        "//tools/launch",
        "//tools/launch:options",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

cc_library(
    name = "current_job",
    hdrs = ["current_job.h"],
    deps = ["//pcomm"],
)

cc_library(
    name = "journal",
    srcs = ["journal.cc"],
    hdrs = ["journal.h"],
    deps = [
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:wire",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

cc_library(
    name = "junit",
    srcs = ["junit.cc"],
    hdrs = ["junit.h"],
    deps = [
        ":verdict",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

cc_library(
    name = "self_launch",
    srcs = ["self_launch.cc"],
    hdrs = ["self_launch.h"],
    linkstatic = True,
    deps = [
        ":cluster",
        "//tools/launch",
        "//tools/launch:options",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

cc_library(
    name = "verdict",
    srcs = ["verdict.cc"],
    hdrs = ["verdict.h"],
    deps = [
        ":cluster",
        ":journal",
        "//pcomm/telemetry",
        "//tools/launch:options",
        "@com_google_absl//absl/strings",
    ],
)

pcomm_binary(
    name = "specimen_binary",
    testonly = True,
    srcs = ["specimen_binary.cc"],
    ranks = 2,
)

pcomm_test(
    name = "specimen_test",
    size = "small",
    srcs = ["specimen_test.cc"],
    hosts = [
        1,
        2,
    ],
    ranks = [
        1,
        3,
    ],
)

merged_test(
    name = "testing_test",
    size = "small",
    srcs = [
        "in_process_test.cc",
        "macros_test.cc",
    ],
    data = [
        ":specimen_binary",
        ":specimen_test_ranks3_hosts1",
        ":specimen_test_ranks3_hosts2",
        "//tools:pcomm",
    ],
    deps = [
        ":testing",
        "//tools/launch",
        "//tools/launch:subprocess",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)
