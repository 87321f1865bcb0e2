# Knows how a thread waits, for how long, and what advances meanwhile.

load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "progress",
    srcs = [
        "dispatcher.cc",
        "progress.cc",
        "ready_list.cc",
    ],
    hdrs = [
        "deadline.h",
        "dispatcher.h",
        "priority.h",
        "progress.h",
        "ready_list.h",
        "request.h",
        "services.h",
        "waitable.h",
    ],
    visibility = [
        "//pcomm:__pkg__",
        "//pcomm/channel:__pkg__",
        "//pcomm/collective:__pkg__",
        "//pcomm/core:__pkg__",
        "//pcomm/halo:__pkg__",
        "//pcomm/multicast:__pkg__",
        "//pcomm/p2p:__pkg__",
        "//pcomm/recovery:__pkg__",
        "//pcomm/runtime:__pkg__",
    ],
    deps = [
        "//pcomm/base:assertion",
        "//pcomm/base:fence",
        "//pcomm/base:mutex",
        "//pcomm/base:options",
        "//pcomm/base:platform",
        "//pcomm/base:status_macros",
        "//pcomm/carrier",
        "//pcomm/memory",
        "//pcomm/peer",
        "//pcomm/ring:port",
        "//pcomm/telemetry",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)
