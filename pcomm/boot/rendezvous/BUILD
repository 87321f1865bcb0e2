# Knows how ranks that have only rank 0's address find each other, over TCP.

load("//tools/starlark:merged_library.bzl", "merged_library")

merged_library(
    name = "rendezvous",
    srcs = [
        "client.cc",
        "rendezvous.cc",
        "server.cc",
        "tcp.cc",
    ],
    hdrs = [
        "client.h",
        "protocol.h",
        "rendezvous.h",
        "server.h",
        "tcp.h",
    ],
    visibility = [
        "//pcomm/boot:__pkg__",
        "//testing/fuzz:__pkg__",
    ],
    deps = [
        "//pcomm/base:descriptor",
        "//pcomm/base:errors",
        "//pcomm/base:local_socket",
        "//pcomm/base:options",
        "//pcomm/base:record_socket",
        "//pcomm/base:status_macros",
        "//pcomm/base:wire",
        "//pcomm/boot:deadline",
        "//pcomm/boot/launcher:client",
        "//pcomm/boot/launcher:protocol",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)
