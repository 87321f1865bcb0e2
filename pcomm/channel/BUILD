# Knows the protocol of rings: who may use which slot, and how a channel opens and ends.

load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "channel",
    srcs = [
        "coded_writer.cc",
        "directory.cc",
        "in_ring.cc",
        "inbound.cc",
        "out_ring.cc",
        "outbound.cc",
    ],
    hdrs = [
        "channel_name.h",
        "coded_reader.h",
        "coded_writer.h",
        "directory.h",
        "in_ring.h",
        "inbound.h",
        "out_ring.h",
        "outbound.h",
        "ring_memory.h",
        "ring_user.h",
        "type_cache.h",
    ],
    visibility = [
        "//pcomm/core:__pkg__",
        "//pcomm/p2p:__pkg__",
        "//pcomm/runtime:__pkg__",
    ],
    deps = [
        "//pcomm/base:errors",
        "//pcomm/base:status_macros",
        "//pcomm/carrier",
        "//pcomm/channel/compression",
        "//pcomm/datatype",
        "//pcomm/memory",
        "//pcomm/peer",
        "//pcomm/progress",
        "//pcomm/ring",
        "//pcomm/ring:layout",
        "//pcomm/ring:port",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/memory",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
