# Knows what a rank can say about itself: its traffic, its timeline and its waits.

load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "insight",
    srcs = [
        "ledger.cc",
        "tracer.cc",
        "wait.cc",
    ],
    hdrs = [
        "attention.h",
        "instruments.h",
        "ledger.h",
        "tracer.h",
        "wait.h",
    ],
    visibility = ["//:internals"],
    deps = [
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:json",
        "//pcomm/base:platform",
        "//pcomm/base:traffic",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)
