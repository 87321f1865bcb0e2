# Knows how tagged messages are matched and moved, over rings that are always drained.

load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//pcomm/engine:__pkg__"])

cc_library(
    name = "bytes",
    srcs = ["bytes.cc"],
    hdrs = ["bytes.h"],
    visibility = ["//pcomm:__subpackages__"],
    deps = [
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "allowances",
    hdrs = ["allowances.h"],
    deps = [
        ":notes",
        "@com_google_absl//absl/container:btree",
    ],
)

cc_library(
    name = "backlog",
    srcs = ["backlog.cc"],
    hdrs = ["backlog.h"],
    deps = [
        ":notes",
        "@com_google_absl//absl/container:btree",
    ],
)

cc_library(
    name = "completion",
    hdrs = ["completion.h"],
    deps = [
        "//pcomm/engine:waitable",
        "@com_google_absl//absl/status",
    ],
)

cc_library(
    name = "cursor",
    srcs = ["cursor.cc"],
    hdrs = ["cursor.h"],
    deps = [":bytes"],
)

cc_library(
    name = "direct",
    hdrs = ["direct.h"],
    deps = [
        ":cursor",
        ":notes",
        ":storage",
        "//pcomm/carrier",
    ],
)

cc_library(
    name = "incoming",
    hdrs = ["incoming.h"],
    deps = [
        ":completion",
        ":cursor",
        ":letter",
        ":notes",
        ":storage",
        "//pcomm/carrier",
        "//pcomm/engine:budget",
        "//pcomm/engine:links",
        "//pcomm/engine:roster",
    ],
)

cc_library(
    name = "landing",
    srcs = ["landing.cc"],
    hdrs = ["landing.h"],
    deps = [
        ":allowances",
        ":direct",
        ":incoming",
        ":notes",
        "//pcomm/base:status_macros",
        "//pcomm/engine:budget",
        "//pcomm/engine:links",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/status",
    ],
)

cc_library(
    name = "letter",
    hdrs = ["letter.h"],
    deps = [
        ":storage",
        "//pcomm/base:envelope",
        "//pcomm/ring:port",
    ],
)

cc_library(
    name = "link_rings",
    srcs = ["link_rings.cc"],
    hdrs = ["link_rings.h"],
    deps = [
        ":cursor",
        ":notes",
        "//pcomm/base:fence",
        "//pcomm/engine:inbound",
        "//pcomm/engine:outbound",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "mailer",
    srcs = ["mailer.cc"],
    hdrs = ["mailer.h"],
    deps = [
        ":backlog",
        ":direct",
        ":link_rings",
        ":notes",
        ":outgoing",
        "//pcomm/base:errors",
        "//pcomm/base:wire",
        "//pcomm/engine:waitable",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "matcher",
    hdrs = ["matcher.h"],
    deps = [
        ":notes",
        "@com_google_absl//absl/container:btree",
    ],
)

cc_library(
    name = "notes",
    hdrs = ["notes.h"],
    deps = ["//pcomm/engine:message_type"],
)

cc_library(
    name = "outgoing",
    hdrs = ["outgoing.h"],
    deps = [
        ":bytes",
        ":completion",
        ":cursor",
        ":notes",
        ":storage",
        "//pcomm/carrier",
    ],
)

cc_library(
    name = "post_office",
    srcs = ["post_office.cc"],
    hdrs = ["post_office.h"],
    deps = [
        ":landing",
        ":link_rings",
        ":mailer",
        ":sorter",
        "//pcomm/base:wire",
        "//pcomm/engine:inbound",
        "//pcomm/engine:liveness",
        "//pcomm/engine:outbound",
        "//pcomm/engine:services",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/status",
    ],
)

cc_library(
    name = "sorter",
    srcs = ["sorter.cc"],
    hdrs = ["sorter.h"],
    deps = [
        ":allowances",
        ":incoming",
        ":landing",
        ":matcher",
        "//pcomm/engine:liveness",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "storage",
    srcs = ["storage.cc"],
    hdrs = ["storage.h"],
    deps = [
        ":bytes",
        "//pcomm/base:status_macros",
        "//pcomm/carrier",
        "//pcomm/engine:budget",
        "@com_google_absl//absl/status:statusor",
    ],
)
