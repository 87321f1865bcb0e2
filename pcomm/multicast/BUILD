# Knows how one rank streams to many: a tree of ordinary channels, and slots that a host shares.

load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "multicast",
    srcs = [
        "fanout.cc",
        "multicast.cc",
        "relay.cc",
    ],
    hdrs = [
        "fanout.h",
        "multicast.h",
        "relay.h",
    ],
    visibility = ["//pcomm:__pkg__"],
    deps = [
        "//pcomm/base:assertion",
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
        "//pcomm/channel",
        "//pcomm/channel/compression",
        "//pcomm/core",
        "//pcomm/peer",
        "//pcomm/progress",
        "//pcomm/ring:layout",
        "//pcomm/ring:stand_in",
        "@com_google_absl//absl/memory",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
