# Knows what a message is made of, and copies between its layouts.

load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "datatype",
    srcs = [
        "cursor.cc",
        "datatype.cc",
        "message_type.cc",
    ],
    hdrs = [
        "cursor.h",
        "datatype.h",
        "message_type.h",
    ],
    visibility = [
        "//pcomm:__pkg__",
        "//pcomm/channel:__pkg__",
        "//pcomm/channel/compression:__pkg__",
        "//pcomm/core:__pkg__",
        "//pcomm/p2p:__pkg__",
        "//pcomm/peer:__pkg__",
    ],
    deps = [
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:status_macros",
        "//pcomm/base:wire",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/crc:crc32c",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
