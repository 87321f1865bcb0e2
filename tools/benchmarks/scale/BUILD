# Knows how to measure what pcomm costs as a job grows: in time, memory, messages and instructions.

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

cc_library(
    name = "usage",
    srcs = ["usage.cc"],
    hdrs = ["usage.h"],
    tags = ["manual"],
)

# tools/race runs it.
cc_binary(
    name = "scale",
    srcs = [
        "cases.h",
        "death_case.cc",
        "growing_cases.cc",
        "idle_cases.cc",
        "scale_main.cc",
    ],
    tags = ["manual"],
    deps = [
        ":usage",
        "//pcomm",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)

cc_binary(
    name = "growth",
    testonly = True,
    srcs = ["growth.cc"],
    tags = ["manual"],
    deps = [
        ":usage",
        "//pcomm",
        "//testing/sim",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)

cc_binary(
    name = "transfers",
    srcs = ["transfers.cc"],
    tags = ["manual"],
    deps = [
        "//pcomm",
        "//pcomm/collective",
        "@com_google_absl//absl/strings:str_format",
    ],
)

# tools/instructions runs it.
cc_binary(
    name = "instructions",
    testonly = True,
    srcs = ["instructions.cc"],
    tags = ["manual"],
    deps = [
        "//pcomm",
        "//testing",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/strings:str_format",
    ],
)
