# Knows UCX: how to load it, and how to move frames and writes between hosts with it.

load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools/starlark:fuzz_test.bzl", "fuzz_test")
load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "net",
    srcs = [
        "endpoint.cc",
        "inbox.cc",
        "interfaces.cc",
        "lifelines.cc",
        "outbox.cc",
        "ucx_carrier.cc",
        "ucx_context.cc",
        "ucx_library.cc",
        "ucx_link.cc",
        "ucx_log.cc",
        "ucx_segment.cc",
        "ucx_worker.cc",
    ],
    hdrs = [
        "endpoint.h",
        "inbox.h",
        "interfaces.h",
        "lifelines.h",
        "outbox.h",
        "packet.h",
        "ucx_carrier.h",
        "ucx_context.h",
        "ucx_library.h",
        "ucx_link.h",
        "ucx_log.h",
        "ucx_options.h",
        "ucx_segment.h",
        "ucx_worker.h",
    ],
    # dlopen searches the run path of its caller, and only a program gets that of @ucx.
    linkstatic = True,
    visibility = ["//:internals"],
    deps = [
        "//pcomm/base:assertion",
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:platform",
        "//pcomm/base:status_macros",
        "//pcomm/base:system_limits",
        "//pcomm/base:uninherited",
        "//pcomm/base:wire",
        "//pcomm/carrier",
        "//pcomm/memory",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:node_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/memory",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
        "@ucx",
    ],
)

cc_test(
    name = "net_test",
    size = "small",
    srcs = ["inbox_test.cc"],
    deps = [
        ":net",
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
        ":net",
        "//pcomm/base:wire",
        "@com_google_absl//absl/log:check",
    ],
)
