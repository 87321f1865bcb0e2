# Knows how a rank finds its peers, and which carrier reaches each.

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

cc_library(
    name = "card",
    srcs = ["card.cc"],
    hdrs = ["card.h"],
    visibility = ["//testing/fuzz:__pkg__"],
    deps = [
        ":settings",
        "//pcomm/base:fence",
        "//pcomm/base:local_socket",
        "//pcomm/base:options",
        "//pcomm/base:status_macros",
        "//pcomm/base:system_limits",
        "//pcomm/base:wire",
        "//pcomm/carrier",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "exchange",
    srcs = ["exchange.cc"],
    hdrs = ["exchange.h"],
    deps = [
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "linux_platform",
    srcs = ["linux_platform.cc"],
    hdrs = ["linux_platform.h"],
    deps = [
        "//pcomm/base:descriptor",
        "//pcomm/base:mutex",
        "//pcomm/base:platform",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/time",
    ],
)

cc_library(
    name = "settings",
    srcs = ["settings.cc"],
    hdrs = ["settings.h"],
    visibility = ["//testing/fuzz:__pkg__"],
    deps = [
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

cc_library(
    name = "join",
    srcs = ["join.cc"],
    hdrs = ["join.h"],
    visibility = ["//pcomm:__pkg__"],
    deps = [
        ":card",
        ":exchange",
        ":linux_platform",
        ":settings",
        "//pcomm/base:errors",
        "//pcomm/base:local_socket",
        "//pcomm/base:options",
        "//pcomm/base:status_macros",
        "//pcomm/base:wire",
        "//pcomm/boot/launcher:client",
        "//pcomm/engine:engine_setup",
        "//pcomm/net:ucx_carrier",
        "//pcomm/shm:shm_carrier",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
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

cc_test(
    name = "boot_test",
    size = "small",
    srcs = [
        "join_test.cc",
        "settings_test.cc",
    ],
    data = [":libold_ucx.so"],
    deps = [
        ":card",
        ":settings",
        "//pcomm",
        "//pcomm/base:system_limits",
        "//pcomm/base:wire",
        "//testing/faults:ranks",
        "//testing/suite:matchers",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)
