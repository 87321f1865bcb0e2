# Knows how a rank finds its peers, and which carrier reaches each.

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//tools/starlark:merged_library.bzl", "merged_library", "merged_test")

merged_library(
    name = "boot",
    srcs = [
        "exchange.cc",
        "foreign_variables.cc",
        "heritage.cc",
        "linux_platform.cc",
        "rank_info.cc",
        "settings.cc",
        "starter.cc",
    ],
    hdrs = [
        "exchange.h",
        "foreign_variables.h",
        "heritage.h",
        "linux_platform.h",
        "rank_info.h",
        "settings.h",
        "starter.h",
    ],
    visibility = ["//:internals"],
    deps = [
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:fence",
        "//pcomm/base:local_socket",
        "//pcomm/base:mutex",
        "//pcomm/base:options",
        "//pcomm/base:platform",
        "//pcomm/base:protocol_version",
        "//pcomm/base:spelling",
        "//pcomm/base:stable_hash",
        "//pcomm/base:status_macros",
        "//pcomm/base:system_limits",
        "//pcomm/base:wire",
        "//pcomm/boot/launcher:client",
        "//pcomm/boot/pmi",
        "//pcomm/boot/pmix",
        "//pcomm/boot/rendezvous",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

cc_library(
    name = "deadline",
    srcs = ["deadline.cc"],
    hdrs = ["deadline.h"],
    visibility = ["//:internals"],
    deps = [
        "//pcomm/base:errors",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

cc_binary(
    name = "libold_ucx.so",
    testonly = True,
    srcs = ["old_ucx.cc"],
    copts = [
        "-fPIC",
        "-fno-sanitize=all",
    ],
    linkshared = True,
)

merged_test(
    name = "boot_test",
    size = "small",
    srcs = [
        "join_test.cc",
        "settings_test.cc",
        "starter_test.cc",
    ],
    data = [":libold_ucx.so"],
    deps = [
        ":boot",
        "//pcomm",
        "//pcomm/base:descriptor",
        "//pcomm/base:system_limits",
        "//pcomm/base:wire",
        "//pcomm/boot/launcher:client",
        "//pcomm/boot/launcher:protocol",
        "//pcomm/boot/rendezvous",
        "//testing/faults:ranks",
        "//testing/suite:matchers",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)
