# Knows what the engine may ask of whatever moves bytes.

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//tools/starlark:fuzz_test.bzl", "fuzz_test")

package(default_visibility = ["//:internals"])

cc_library(
    name = "carrier",
    hdrs = ["carrier.h"],
    deps = [
        ":pool",
        "//pcomm/base:platform",
        "//pcomm/ring",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "pages",
    hdrs = ["pages.h"],
    deps = [":pool"],
)

cc_library(
    name = "pool",
    srcs = ["pool.cc"],
    hdrs = ["pool.h"],
    deps = [
        "//pcomm/base:status_macros",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "heap_segment",
    testonly = True,
    hdrs = ["heap_segment.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":pool",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/status",
    ],
)

cc_test(
    name = "carrier_test",
    size = "small",
    srcs = ["pool_test.cc"],
    deps = [
        ":heap_segment",
        ":pool",
        "//testing/suite:matchers",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)

fuzz_test(
    name = "pool_fuzz_test",
    srcs = ["pool_fuzz_test.cc"],
    seconds = 5,
    deps = [
        ":heap_segment",
        ":pool",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/log:check",
    ],
)
