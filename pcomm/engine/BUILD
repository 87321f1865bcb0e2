# Knows the protocol: who may use which slot, and what each wait is for.

load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "budget",
    hdrs = ["budget.h"],
    deps = [
        "//pcomm/ring:layout",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "channel_name",
    hdrs = ["channel_name.h"],
)

cc_library(
    name = "directory",
    srcs = ["directory.cc"],
    hdrs = ["directory.h"],
    deps = [
        ":budget",
        ":channel_name",
        ":in_ring",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "engine",
    srcs = ["engine.cc"],
    hdrs = ["engine.h"],
    visibility = ["//:internals"],
    deps = [
        ":budget",
        ":engine_setup",
        ":inbound",
        ":links",
        ":liveness",
        ":outbound",
        ":progress",
        "//pcomm/base:errors",
        "//pcomm/base:mutex",
        "//pcomm/base:options",
        "//pcomm/base:status_macros",
        "//pcomm/base:wire",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/functional:overload",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

cc_library(
    name = "frames",
    hdrs = ["frames.h"],
    deps = [
        ":message_type",
        "@com_google_absl//absl/status",
    ],
)

cc_library(
    name = "in_ring",
    srcs = ["in_ring.cc"],
    hdrs = ["in_ring.h"],
    deps = [
        ":budget",
        ":frames",
        ":links",
        ":progress",
        ":ring_user",
        "//pcomm/base:status_macros",
        "//pcomm/ring:port",
        "@com_google_absl//absl/memory",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "inbound",
    srcs = ["inbound.cc"],
    hdrs = ["inbound.h"],
    deps = [
        ":directory",
        ":in_ring",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/container:btree",
    ],
)

cc_library(
    name = "links",
    srcs = ["links.cc"],
    hdrs = ["links.h"],
    deps = [
        ":frames",
        ":roster",
        "//pcomm/base:wire",
        "//pcomm/carrier",
    ],
)

cc_library(
    name = "liveness",
    srcs = ["liveness.cc"],
    hdrs = ["liveness.h"],
    deps = [
        ":roster",
        "//pcomm/base:errors",
        "//pcomm/carrier",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "message_type",
    srcs = ["message_type.cc"],
    hdrs = ["message_type.h"],
    visibility = ["//pcomm:__subpackages__"],
    deps = [
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "out_ring",
    srcs = ["out_ring.cc"],
    hdrs = ["out_ring.h"],
    deps = [
        ":budget",
        ":frames",
        ":links",
        ":progress",
        ":ring_user",
        "//pcomm/base:errors",
        "//pcomm/base:status_macros",
        "//pcomm/ring:port",
        "@com_google_absl//absl/memory",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "outbound",
    srcs = ["outbound.cc"],
    hdrs = ["outbound.h"],
    deps = [
        ":channel_name",
        ":out_ring",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "progress",
    srcs = ["progress.cc"],
    hdrs = ["progress.h"],
    deps = [
        ":links",
        ":waitable",
        "//pcomm/base:fence",
        "//pcomm/base:mutex",
        "//pcomm/base:options",
        "//pcomm/base:platform",
        "//pcomm/base:status_macros",
        "//pcomm/ring:port",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

cc_library(
    name = "ready_list",
    srcs = ["ready_list.cc"],
    hdrs = ["ready_list.h"],
    deps = [":waitable"],
)

cc_library(
    name = "ring_user",
    hdrs = ["ring_user.h"],
    deps = [":waitable"],
)

cc_library(
    name = "waitable",
    hdrs = ["waitable.h"],
)

cc_library(
    name = "handles",
    srcs = [
        "channel_checks.h",
        "group_state.cc",
        "group_state.h",
        "receive_channel.cc",
        "selector.cc",
        "send_channel.cc",
    ],
    hdrs = ["handles.h"],
    visibility = ["//pcomm:__subpackages__"],
    deps = [
        ":engine",
        ":message_type",
        ":ready_list",
        ":roster",
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
        "//pcomm/ring:port",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "engine_setup",
    hdrs = ["engine_setup.h"],
    visibility = ["//:internals"],
    deps = [
        "//pcomm/base:platform",
        "//pcomm/carrier",
        "@com_google_absl//absl/time",
    ],
)

cc_library(
    name = "roster",
    srcs = ["roster.cc"],
    hdrs = ["roster.h"],
    deps = [
        "//pcomm/base:status_macros",
        "//pcomm/base:wire",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
