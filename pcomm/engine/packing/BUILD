# Knows the stage between a loan and the wire: compression, checksums, and when they pay.

load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools/starlark:fuzz_test.bzl", "fuzz_test")
load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "packing",
    srcs = [
        "appraiser.cc",
        "pack_layout.cc",
        "packer.cc",
        "unpacker.cc",
        "wire_gauge.cc",
    ],
    hdrs = [
        "appraiser.h",
        "pack_layout.h",
        "packer.h",
        "unpacker.h",
        "wire_gauge.h",
    ],
    visibility = ["//:internals"],
    deps = [
        "//pcomm/base:platform",
        "//pcomm/base:status_macros",
        "//pcomm/codec",
        "//pcomm/engine:message_type",
        "//pcomm/ring",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/crc:crc32c",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "packing_test",
    size = "small",
    srcs = ["packing_test.cc"],
    deps = [
        ":packing",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)

fuzz_test(
    name = "unpacker_fuzz_test",
    srcs = ["unpacker_fuzz_test.cc"],
    seconds = 5,
    deps = [
        ":packing",
        "@com_google_absl//absl/log:check",
    ],
)
