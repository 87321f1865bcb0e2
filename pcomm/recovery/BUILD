# Knows how the survivors of a failure agree on who is lost, and form a new group.

load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "recovery",
    srcs = [
        "agreement.cc",
        "shrink.cc",
    ],
    hdrs = [
        "agreement.h",
        "shrink.h",
    ],
    visibility = ["//pcomm:__pkg__"],
    deps = [
        "//pcomm:handles",
        "//pcomm/base:envelope",
        "//pcomm/base:errors",
        "//pcomm/base:options",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
        "//pcomm/collective",
        "//pcomm/core",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)
