# Knows how the parts of one rank are wired together behind one lock, and how it joins and leaves.

load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "runtime",
    srcs = [
        "engine.cc",
        "join.cc",
    ],
    hdrs = [
        "engine.h",
        "engine_setup.h",
        "join.h",
    ],
    visibility = [
        "//pcomm:__pkg__",
        "//pcomm/core:__pkg__",
        "//testing:__pkg__",
        "//testing/faults:__pkg__",
        "//testing/programs:__pkg__",
        "//testing/sim:__pkg__",
        "//testing/suite:__pkg__",
    ],
    deps = [
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:local_socket",
        "//pcomm/base:mutex",
        "//pcomm/base:options",
        "//pcomm/base:platform",
        "//pcomm/base:status_macros",
        "//pcomm/base:wire",
        "//pcomm/boot",
        "//pcomm/carrier",
        "//pcomm/channel",
        "//pcomm/memory",
        "//pcomm/net",
        "//pcomm/p2p",
        "//pcomm/peer",
        "//pcomm/progress",
        "//pcomm/shm",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/functional:overload",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)
