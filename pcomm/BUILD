# The public handles. Each header is its own manual.

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "handles",
    srcs = ["job.cc"],
    hdrs = [
        "access.h",
        "group.h",
        "job.h",
        "message.h",
        "plain_data.h",
        "receiver.h",
        "sender.h",
        "ticket.h",
        "wait_set.h",
    ],
    visibility = ["//pcomm:__subpackages__"],
    deps = [
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
        "//pcomm/boot:join",
        "//pcomm/engine",
        "//pcomm/engine:handles",
        "//pcomm/engine:message_type",
        "//pcomm/ring",
        "//pcomm/ring:port",
        "@com_google_absl//absl/base:core_headers",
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
        "//pcomm/base:options",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
    ],
)
