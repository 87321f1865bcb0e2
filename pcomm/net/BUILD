# Knows UCX: how to load it, and how to move frames and writes between hosts with it.

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//tools/starlark:fuzz_test.bzl", "fuzz_test")

cc_library(
    name = "endpoint",
    srcs = ["endpoint.cc"],
    hdrs = ["endpoint.h"],
    deps = [
        ":packet",
        ":ucx_library",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "inbox",
    srcs = ["inbox.cc"],
    hdrs = ["inbox.h"],
    deps = [
        ":packet",
        "//pcomm/base:wire",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:node_hash_map",
    ],
)

cc_library(
    name = "outbox",
    srcs = ["outbox.cc"],
    hdrs = ["outbox.h"],
    deps = [
        ":endpoint",
        ":packet",
        "//pcomm/base:wire",
        "//pcomm/carrier",
    ],
)

cc_library(
    name = "packet",
    hdrs = ["packet.h"],
)

cc_library(
    name = "ucx_context",
    srcs = ["ucx_context.cc"],
    hdrs = ["ucx_context.h"],
    deps = [
        ":ucx_library",
        ":ucx_options",
        "//pcomm/base:status_macros",
        "//pcomm/base:system_limits",
        "//pcomm/carrier:pool",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/memory",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "ucx_library",
    srcs = ["ucx_library.cc"],
    hdrs = ["ucx_library.h"],
    # dlopen searches the run path of its caller, and only a program gets that of @ucx.
    linkstatic = True,
    deps = [
        "//pcomm/base:errors",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@ucx",
    ],
)

cc_library(
    name = "ucx_link",
    srcs = ["ucx_link.cc"],
    hdrs = ["ucx_link.h"],
    deps = [
        ":endpoint",
        ":outbox",
        ":ucx_context",
        ":ucx_worker",
        "//pcomm/base:status_macros",
        "//pcomm/base:wire",
        "//pcomm/carrier",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "ucx_worker",
    srcs = ["ucx_worker.cc"],
    hdrs = ["ucx_worker.h"],
    deps = [
        ":inbox",
        ":packet",
        ":ucx_context",
        "//pcomm/base:status_macros",
        "@com_google_absl//absl/memory",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "ucx_carrier",
    srcs = ["ucx_carrier.cc"],
    hdrs = ["ucx_carrier.h"],
    visibility = ["//pcomm/boot:__pkg__"],
    deps = [
        ":inbox",
        ":ucx_context",
        ":ucx_link",
        ":ucx_options",
        ":ucx_worker",
        "//pcomm/base:errors",
        "//pcomm/base:status_macros",
        "//pcomm/base:wire",
        "//pcomm/carrier",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "ucx_options",
    hdrs = ["ucx_options.h"],
    visibility = ["//pcomm/boot:__pkg__"],
    deps = ["//pcomm/base:options"],
)

cc_test(
    name = "net_test",
    size = "small",
    srcs = ["inbox_test.cc"],
    deps = [
        ":inbox",
        ":packet",
        "//pcomm/base:wire",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)

fuzz_test(
    name = "inbox_fuzz_test",
    srcs = ["inbox_fuzz_test.cc"],
    seconds = 5,
    deps = [
        ":inbox",
        ":packet",
        "//pcomm/base:wire",
        "@com_google_absl//absl/log:check",
    ],
)
