# Knows how ranks read and change each other's memory: by loads and stores where they share it, and else by messages.

load("//testing:defs.bzl", "pcomm_test")
load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "window",
    srcs = [
        "access.cc",
        "attachments.cc",
        "guards.cc",
        "messenger.cc",
        "parts.cc",
        "piece.cc",
        "serving.cc",
        "stream.cc",
        "window.cc",
    ],
    hdrs = [
        "access.h",
        "attachments.h",
        "guards.h",
        "messenger.h",
        "parts.h",
        "piece.h",
        "record.h",
        "stream.h",
        "window.h",
    ],
    visibility = ["//pcomm/mpi:__pkg__"],
    deps = [
        "//pcomm/base:envelope",
        "//pcomm/base:errors",
        "//pcomm/base:fence",
        "//pcomm/base:rank",
        "//pcomm/base:status_macros",
        "//pcomm/collective",
        "//pcomm/core",
        "//pcomm/datatype",
        "//pcomm/memory",
        "//pcomm/progress",
        "//pcomm/reduction",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/memory",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

pcomm_test(
    name = "serving_test",
    srcs = ["serving_test.cc"],
    ranks = 2,
    deps = [
        ":window",
        "//pcomm:handles",
        "//pcomm/core",
        "//testing",
    ],
)
