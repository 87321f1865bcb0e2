# The public handles. Each header is its own manual.

load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "handles",
    srcs = ["job.cc"],
    hdrs = [
        "access.h",
        "group.h",
        "handler.h",
        "job.h",
        "message.h",
        "multicast.h",
        "node_queue.h",
        "pending.h",
        "plain_data.h",
        "receiver.h",
        "region.h",
        "remote.h",
        "sender.h",
        "tagged.h",
        "ticket.h",
        "view.h",
        "wait_set.h",
    ],
    visibility = ["//pcomm:__subpackages__"],
    deps = [
        "//pcomm/base:envelope",
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
        "//pcomm/base:traffic",
        "//pcomm/core",
        "//pcomm/datatype",
        "//pcomm/ring",
        "//pcomm/ring:port",
        "//pcomm/runtime",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "pcomm",
    hdrs = ["pcomm.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":handles",
        "//pcomm/base:envelope",
        "//pcomm/base:options",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
        "//pcomm/collective",
        "//pcomm/halo",
        "//pcomm/recovery",
    ],
)
