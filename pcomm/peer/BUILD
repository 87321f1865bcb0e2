# Knows the other ranks: how each is reached, which are gone, and which groups they form.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/starlark:merged_library.bzl", "merged_library", "merged_test")

merged_library(
    name = "peer",
    srcs = [
        "group_table.cc",
        "peer_table.cc",
        "rank_map.cc",
        "spanning_tree.cc",
    ],
    hdrs = [
        "group_frames.h",
        "group_kind.h",
        "group_table.h",
        "peer_table.h",
        "rank_map.h",
        "spanning_tree.h",
    ],
    visibility = [
        "//pcomm/board:__pkg__",
        "//pcomm/channel:__pkg__",
        "//pcomm/core:__pkg__",
        "//pcomm/multicast:__pkg__",
        "//pcomm/p2p:__pkg__",
        "//pcomm/progress:__pkg__",
        "//pcomm/recovery:__pkg__",
        "//pcomm/runtime:__pkg__",
        "//testing/fuzz:__pkg__",
    ],
    deps = [
        "//pcomm/base:assertion",
        "//pcomm/base:errors",
        "//pcomm/base:fence",
        "//pcomm/base:stable_hash",
        "//pcomm/base:status_macros",
        "//pcomm/base:status_on_wire",
        "//pcomm/base:wire",
        "//pcomm/carrier",
        "//pcomm/memory",
        "//pcomm/telemetry",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:overload",
        "@com_google_absl//absl/memory",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "fake_rank",
    testonly = True,
    hdrs = ["fake_rank.h"],
    deps = [
        ":peer",
        "//pcomm/base:platform",
        "//pcomm/base:wire",
        "//pcomm/boot",
        "//pcomm/carrier",
        "//pcomm/memory",
        "//pcomm/telemetry",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

merged_test(
    name = "peer_test",
    size = "small",
    srcs = [
        "group_table_test.cc",
        "peer_table_test.cc",
    ],
    deps = [
        ":fake_rank",
        ":peer",
        "//testing/suite:matchers",
        "@com_google_absl//absl/status",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)
