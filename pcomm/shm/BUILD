# Knows how the ranks of one host share memory and reach each other.

load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//pcomm/boot:__pkg__"])

cc_library(
    name = "shared_file",
    srcs = ["shared_file.cc"],
    hdrs = ["shared_file.h"],
    deps = [
        "//pcomm/base:descriptor",
        "//pcomm/base:status_macros",
        "//pcomm/base:system_limits",
        "//pcomm/carrier:pool",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "shm_carrier",
    srcs = ["shm_carrier.cc"],
    hdrs = ["shm_carrier.h"],
    deps = [
        ":shared_file",
        ":switchboard",
        "//pcomm/base:status_macros",
        "//pcomm/base:wire",
        "//pcomm/carrier",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:overload",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "switchboard",
    srcs = ["switchboard.cc"],
    hdrs = ["switchboard.h"],
    deps = [
        ":shared_file",
        "//pcomm/base:descriptor",
        "//pcomm/base:local_socket",
        "//pcomm/base:record_socket",
        "//pcomm/base:status_macros",
        "//pcomm/base:wire",
        "//pcomm/carrier",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:node_hash_map",
        "@com_google_absl//absl/functional:overload",
        "@com_google_absl//absl/memory",
        "@com_google_absl//absl/status:statusor",
    ],
)
