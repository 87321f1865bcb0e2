# The PyTorch backend: a Python package, and the extension module by which that calls the core.

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "member",
    srcs = [
        "member.cc",
        "reducers.cc",
    ],
    hdrs = [
        "member.h",
        "reducers.h",
    ],
    deps = [
        "//pcomm:reductions",
        "//pcomm/base:envelope",
        "//pcomm/base:options",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
        "//pcomm/collective",
        "//pcomm/core",
        "//pcomm/recovery",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

# Only tools/wheel builds this, and gives it Python's headers.
cc_binary(
    name = "libnative.so",
    srcs = [
        "interrupts.cc",
        "interrupts.h",
        "native.cc",
    ],
    linkopts = ["-Wl,--version-script=$(location native.lds)"],
    linkshared = True,
    tags = ["manual"],
    deps = [
        "native.lds",
        ":member",
        "@python_headers",
    ],
)
