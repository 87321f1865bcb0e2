# Whole programs to learn from, which use only the public API.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//testing:defs.bzl", "pcomm_binary")

cc_library(
    name = "plate",
    srcs = ["plate.cc"],
    hdrs = ["plate.h"],
    visibility = ["//tools:__subpackages__"],
)

pcomm_binary(
    name = "heat",
    srcs = ["heat.cc"],
    ranks = 4,
    deps = [
        ":plate",
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/strings:str_format",
    ],
)
