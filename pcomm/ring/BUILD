# Knows how two ends share a ring of slots, as logic over memory that it is given.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/starlark:fuzz_test.bzl", "fuzz_test")
load("//tools/starlark:merged_library.bzl", "merged_test")

package(default_visibility = ["//pcomm:__subpackages__"])

cc_library(
    name = "board",
    hdrs = ["board.h"],
    deps = [
        ":layout",
        "//pcomm/base:fence",
    ],
)

cc_library(
    name = "gate",
    srcs = ["gate.cc"],
    hdrs = ["gate.h"],
    visibility = [
        "//pcomm:__subpackages__",
        "//testing:__subpackages__",
    ],
    deps = ["//pcomm/base:fence"],
)

cc_library(
    name = "layout",
    hdrs = ["layout.h"],
)

cc_library(
    name = "stand_in",
    hdrs = ["stand_in.h"],
    deps = [
        ":port",
        ":ring",
    ],
)

cc_library(
    name = "port",
    srcs = ["port.cc"],
    hdrs = ["port.h"],
    deps = [
        ":gate",
        ":ring",
        "@com_google_absl//absl/base:config",
        "@com_google_absl//absl/base:core_headers",
    ],
)

cc_library(
    name = "ring",
    hdrs = ["ring.h"],
    deps = [
        ":layout",
        "//pcomm/base:fence",
        "@com_google_absl//absl/base:core_headers",
    ],
)

merged_test(
    name = "ring_test",
    size = "small",
    srcs = [
        "board_test.cc",
        "gate_test.cc",
        "ring_test.cc",
    ],
    tags = ["tsan"],
    deps = [
        ":board",
        ":gate",
        ":layout",
        ":ring",
        "//pcomm/base:fence",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)

fuzz_test(
    name = "model_fuzz_test",
    srcs = ["model_fuzz_test.cc"],
    seconds = 5,
    deps = [
        ":layout",
        ":ring",
        "@com_google_absl//absl/log:check",
    ],
)
