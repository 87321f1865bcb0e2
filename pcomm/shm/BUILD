# Knows how the ranks of one host share memory and reach each other.

load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "shm",
    srcs = [
        "connections.cc",
        "shared_file.cc",
        "shm_carrier.cc",
        "status_page.cc",
    ],
    hdrs = [
        "connections.h",
        "shared_file.h",
        "shm_carrier.h",
        "status_page.h",
    ],
    visibility = ["//pcomm/runtime:__pkg__"],
    deps = [
        "//pcomm/base:descriptor",
        "//pcomm/base:local_socket",
        "//pcomm/base:record_socket",
        "//pcomm/base:status_macros",
        "//pcomm/base:system_limits",
        "//pcomm/base:wire",
        "//pcomm/carrier",
        "//pcomm/memory",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:node_hash_map",
        "@com_google_absl//absl/functional:overload",
        "@com_google_absl//absl/memory",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
