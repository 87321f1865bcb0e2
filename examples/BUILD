# Whole programs to learn from, which use only the public API.

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

cc_library(
    name = "plate",
    srcs = ["plate.cc"],
    hdrs = ["plate.h"],
    visibility = ["//tools:__subpackages__"],
)

cc_binary(
    name = "heat",
    srcs = ["heat.cc"],
    deps = [
        ":plate",
        "//pcomm",
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/strings:str_format",
    ],
)
