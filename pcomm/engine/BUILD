# Knows the protocol: who may use which slot, and what each wait is for.

load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [":__subpackages__"])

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
        "//pcomm/engine/mail:post_office",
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
        "//pcomm/base:fence",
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
        "//pcomm/base:wire",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/crc:crc32c",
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
        ":dispatcher",
        ":links",
        ":services",
        ":waitable",
        "//pcomm/base:fence",
        "//pcomm/base:mutex",
        "//pcomm/base:options",
        "//pcomm/base:platform",
        "//pcomm/base:status_macros",
        "//pcomm/ring:port",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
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
        "group_state.cc",
        "group_state.h",
        "handle_checks.h",
        "operation.cc",
        "operation.h",
        "pending.cc",
        "queue.cc",
        "receive_channel.cc",
        "regions.cc",
        "remote.cc",
        "selector.cc",
        "send_channel.cc",
        "tagged.cc",
        "watcher.cc",
    ],
    hdrs = [
        "handles.h",
        "mail_handles.h",
    ],
    visibility = ["//pcomm:__subpackages__"],
    deps = [
        ":engine",
        ":message_type",
        ":ready_list",
        ":roster",
        "//pcomm/base:envelope",
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
        "//pcomm/engine/mail:bytes",
        "//pcomm/engine/mail:direct",
        "//pcomm/engine/mail:incoming",
        "//pcomm/engine/mail:letter",
        "//pcomm/engine/mail:outgoing",
        "//pcomm/engine/mail:storage",
        "//pcomm/ring:port",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:any_invocable",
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

cc_library(
    name = "dispatcher",
    srcs = ["dispatcher.cc"],
    hdrs = ["dispatcher.h"],
    deps = [
        ":ready_list",
        "//pcomm/base:mutex",
        "//pcomm/base:platform",
        "@com_google_absl//absl/functional:any_invocable",
    ],
)

cc_library(
    name = "services",
    hdrs = ["services.h"],
    deps = [
        ":ready_list",
        ":waitable",
    ],
)
