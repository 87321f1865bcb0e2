# Knows how the ranks of `pcomm run` find each other through it.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/starlark:merged_library.bzl", "merged_library")

package(default_visibility = ["//:internals"])

merged_library(
    name = "client",
    srcs = [
        "client.cc",
        "connection.cc",
    ],
    hdrs = [
        "client.h",
        "connection.h",
    ],
    deps = [
        ":protocol",
        "//pcomm/base:errors",
        "//pcomm/base:local_socket",
        "//pcomm/base:options",
        "//pcomm/base:record_socket",
        "//pcomm/base:status_macros",
        "//pcomm/base:wire",
        "//pcomm/boot:deadline",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

cc_library(
    name = "protocol",
    hdrs = ["protocol.h"],
    deps = ["@com_google_absl//absl/status"],
)

cc_library(
    name = "server",
    srcs = ["server.cc"],
    hdrs = ["server.h"],
    deps = [
        ":protocol",
        "//pcomm/base:descriptor",
        "//pcomm/base:local_socket",
        "//pcomm/base:record_socket",
        "//pcomm/base:status_macros",
        "//pcomm/base:wire",
        "//pcomm/boot:deadline",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)
