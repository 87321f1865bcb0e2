# Knows how the survivors of a failure agree on who is lost, and form a new group.

load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "recovery",
    srcs = [
        "agreement.cc",
        "council.cc",
        "shrink.cc",
    ],
    hdrs = [
        "agreement.h",
        "council.h",
        "shrink.h",
    ],
    visibility = [
        "//pcomm:__pkg__",
        "//pcomm/mpi:__pkg__",
        "//pcomm/torch:__pkg__",
    ],
    deps = [
        "//pcomm/base:envelope",
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:platform",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
        "//pcomm/collective",
        "//pcomm/core",
        "//pcomm/datatype",
        "//pcomm/memory",
        "//pcomm/peer",
        "//pcomm/progress",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)
