# The public handles. Each header is its own manual.

load("@rules_cc//cc:defs.bzl", "cc_library")

# These need no engine.
cc_library(
    name = "reductions",
    hdrs = [
        "float16.h",
        "plain_data.h",
        "reductions.h",
    ],
    visibility = ["//pcomm:__subpackages__"],
    deps = [
        "//pcomm/base:rank",
        "//pcomm/reduction",
        "//pcomm/reduction:half",
    ],
)

cc_library(
    name = "handles",
    srcs = ["job.cc"],
    hdrs = [
        "access.h",
        "collective_arguments.h",
        "collective_descriptions.h",
        "collective_plan.h",
        "collectives.h",
        "elements.h",
        "group.h",
        "halo_plan.h",
        "handler.h",
        "job.h",
        "message.h",
        "multicast.h",
        "node_queue.h",
        "pending.h",
        "receiver.h",
        "region.h",
        "remote.h",
        "scope.h",
        "sender.h",
        "shrink.h",
        "tagged.h",
        "ticket.h",
        "trace_span.h",
        "view.h",
        "wait_set.h",
    ],
    visibility = ["//pcomm:__subpackages__"],
    deps = [
        ":reductions",
        "//pcomm/base:envelope",
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
        "//pcomm/base:traffic",
        "//pcomm/channel",
        "//pcomm/collective",
        "//pcomm/core",
        "//pcomm/datatype",
        "//pcomm/halo",
        "//pcomm/memory",
        "//pcomm/multicast",
        "//pcomm/progress",
        "//pcomm/recovery",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/time",
        "@com_google_absl//absl/types:span",
    ],
)

cc_library(
    name = "pcomm",
    hdrs = ["pcomm.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":handles",
        ":reductions",
        "//pcomm/base:envelope",
        "//pcomm/base:options",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
        "//pcomm/halo",
    ],
)
