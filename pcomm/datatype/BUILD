# Knows what a message is made of, and copies between its layouts.

load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "datatype",
    srcs = [
        "cursor.cc",
        "datatype.cc",
        "element_type.cc",
        "type_name.cc",
    ],
    hdrs = [
        "cursor.h",
        "datatype.h",
        "element_type.h",
        "type_name.h",
    ],
    visibility = [
        "//pcomm:__pkg__",
        "//pcomm/channel:__pkg__",
        "//pcomm/channel/compression:__pkg__",
        "//pcomm/collective:__pkg__",
        "//pcomm/core:__pkg__",
        "//pcomm/halo:__pkg__",
        "//pcomm/memory:__pkg__",
        "//pcomm/mpi:__pkg__",
        "//pcomm/p2p:__pkg__",
        "//pcomm/recovery:__pkg__",
        "//pcomm/reduction:__pkg__",
        "//pcomm/window:__pkg__",
    ],
    deps = [
        "//pcomm/base:assertion",
        "//pcomm/base:errors",
        "//pcomm/base:stable_hash",
        "//pcomm/base:wire",
        "//pcomm/reduction:half",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "datatype_test",
    size = "small",
    srcs = [
        "cursor_test.cc",
        "type_name_test.cc",
    ],
    deps = [
        ":datatype",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)
