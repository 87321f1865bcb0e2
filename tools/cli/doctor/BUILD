# Knows what a machine must offer pcomm, and how to find out whether it does.

load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "doctor",
    srcs = [
        "finding.cc",
        "libraries.cc",
        "limits.cc",
        "pairs.cc",
        "trial_jobs.cc",
    ],
    hdrs = [
        "finding.h",
        "libraries.h",
        "limits.h",
        "pairs.h",
        "trial_jobs.h",
    ],
    visibility = ["//tools/cli:__pkg__"],
    deps = [
        "//pcomm",
        "//pcomm/base:descriptor",
        "//pcomm/base:fence",
        "//pcomm/base:system_limits",
        "//pcomm/base:wire",
        "//pcomm/boot",
        "//pcomm/boot:deadline",
        "//pcomm/carrier",
        "//pcomm/net",
        "//pcomm/runtime",
        "//tools/launch",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)
