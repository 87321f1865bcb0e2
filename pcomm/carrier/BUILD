# Knows what the engine may ask of whatever moves bytes.

load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//:internals"])

cc_library(
    name = "carrier",
    hdrs = ["carrier.h"],
    deps = [
        ":pool",
        "//pcomm/base:platform",
        "//pcomm/ring",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "pool",
    srcs = ["pool.cc"],
    hdrs = ["pool.h"],
    deps = [
        "//pcomm/base:status_macros",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/status:statusor",
    ],
)
