# Knows which blocks of shared memory the ranks of a host show each other for their boards.

load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "board",
    srcs = ["shared_blocks.cc"],
    hdrs = ["shared_blocks.h"],
    visibility = [
        "//pcomm/core:__pkg__",
        "//pcomm/runtime:__pkg__",
    ],
    deps = [
        "//pcomm/base:status_macros",
        "//pcomm/carrier",
        "//pcomm/memory",
        "//pcomm/peer",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)
