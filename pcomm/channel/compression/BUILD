# Knows the stage between a loan and the wire: compression, checksums, and when they pay.

load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools/starlark:fuzz_test.bzl", "fuzz_test")
load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "compression",
    srcs = [
        "bandwidth_estimator.cc",
        "coding.cc",
        "compression_policy.cc",
        "pack_layout.cc",
        "packer.cc",
        "unpacker.cc",
    ],
    hdrs = [
        "bandwidth_estimator.h",
        "coding.h",
        "compression_policy.h",
        "pack_layout.h",
        "packer.h",
        "unpacker.h",
    ],
    visibility = [
        "//pcomm/channel:__pkg__",
        "//pcomm/core:__pkg__",
        "//pcomm/multicast:__pkg__",
        "//pcomm/p2p:__pkg__",
    ],
    deps = [
        "//pcomm/base:options",
        "//pcomm/base:platform",
        "//pcomm/base:status_macros",
        "//pcomm/codec",
        "//pcomm/codec:crc",
        "//pcomm/codec:enums",
        "//pcomm/datatype",
        "//pcomm/ring",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "compression_test",
    size = "small",
    srcs = ["compression_test.cc"],
    deps = [
        ":compression",
        "//pcomm/base:platform",
        "//pcomm/ring:layout",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)

fuzz_test(
    name = "unpacker_fuzz_test",
    srcs = ["unpacker_fuzz_test.cc"],
    seconds = 5,
    deps = [
        ":compression",
        "//pcomm/datatype",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/log:check",
        "@com_google_absl//absl/status:statusor",
    ],
)
