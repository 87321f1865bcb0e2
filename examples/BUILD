# Whole programs to learn from, which use only the public API.

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//testing:defs.bzl", "pcomm_binary")
load("//tools:bundle.bzl", "pcomm_bundle")

cc_library(
    name = "plate",
    srcs = ["plate.cc"],
    hdrs = ["plate.h"],
    visibility = ["//tools:__subpackages__"],
)

pcomm_binary(
    name = "task_farm",
    srcs = ["task_farm.cc"],
    ranks = 3,
    deps = [
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/strings:str_format",
    ],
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

pcomm_bundle(
    name = "heat_bundle",
    binaries = [":heat"],
    tags = ["manual"],
)

pcomm_binary(
    name = "weight_sync",
    srcs = ["weight_sync.cc"],
    ranks = 4,
    deps = [
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/strings:str_format",
    ],
)

pcomm_binary(
    name = "sort",
    srcs = ["sort.cc"],
    ranks = 4,
    deps = [
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/strings:str_format",
    ],
)

pcomm_binary(
    name = "pipeline",
    srcs = ["pipeline.cc"],
    ranks = 4,
    deps = [
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

pcomm_binary(
    name = "train",
    srcs = [
        "network.cc",
        "network.h",
        "train.cc",
    ],
    ranks = 4,
    visibility = ["//tools/cli:__pkg__"],
    deps = [
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/strings:str_format",
    ],
)

# Not a pcomm_binary, whose launcher would end the survivors.
cc_binary(
    name = "resilient",
    srcs = ["resilient.cc"],
    visibility = ["//tools/cli:__pkg__"],
    deps = [
        "//pcomm",
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

cc_binary(
    name = "mpi_resilient",
    srcs = ["mpi_resilient.cc"],
    deps = [
        "//pcomm/mpi",
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/strings:str_format",
    ],
)

cc_test(
    name = "examples_test",
    srcs = ["examples_test.cc"],
    data = [
        ":heat",
        ":mpi_resilient",
        ":pipeline",
        ":resilient",
        ":sort",
        ":task_farm",
        ":train",
        ":weight_sync",
        "//tools:pcomm",
    ],
    deps = [
        "//tools/launch:subprocess",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)

cc_library(
    name = "brick",
    srcs = ["brick.cc"],
    hdrs = ["brick.h"],
    visibility = ["//tools:__subpackages__"],
)

pcomm_binary(
    name = "cg",
    srcs = ["cg.cc"],
    ranks = 4,
    visibility = ["//tools/cli:__pkg__"],
    deps = [
        ":brick",
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/strings:str_format",
    ],
)

sh_test(
    name = "cg_test",
    srcs = ["cg_test.sh"],
    args = [
        "$(rootpath //tools:pcomm)",
        "$(rootpath :cg)",
    ],
    data = [
        ":cg",
        "//tools:pcomm",
    ],
)
