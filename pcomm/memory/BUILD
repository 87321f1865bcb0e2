# Knows the memory that carriers can move: pools, budgets, and who keeps a buffer alive.

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//tools/starlark:fuzz_test.bzl", "fuzz_test")
load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "memory",
    srcs = [
        "pool.cc",
        "storage.cc",
    ],
    hdrs = [
        "budget.h",
        "buffer.h",
        "pages.h",
        "pool.h",
        "recycler.h",
        "storage.h",
    ],
    visibility = [
        "//pcomm:__pkg__",
        "//pcomm/board:__pkg__",
        "//pcomm/carrier:__pkg__",
        "//pcomm/channel:__pkg__",
        "//pcomm/core:__pkg__",
        "//pcomm/mpi:__pkg__",
        "//pcomm/net:__pkg__",
        "//pcomm/p2p:__pkg__",
        "//pcomm/peer:__pkg__",
        "//pcomm/progress:__pkg__",
        "//pcomm/recovery:__pkg__",
        "//pcomm/runtime:__pkg__",
        "//pcomm/shm:__pkg__",
        "//pcomm/window:__pkg__",
        "//testing/sim:__pkg__",
    ],
    deps = [
        "//pcomm/base:status_macros",
        "//pcomm/datatype",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/base:config",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "heap_segment",
    testonly = True,
    hdrs = ["heap_segment.h"],
    deps = [
        ":memory",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/status",
    ],
)

cc_test(
    name = "memory_test",
    size = "small",
    srcs = ["pool_test.cc"],
    deps = [
        ":heap_segment",
        ":memory",
        "//testing/suite:matchers",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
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
        ":memory",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/log:check",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)
