# Knows what the engine may ask of whatever moves bytes.

load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "carrier",
    hdrs = ["carrier.h"],
    visibility = [
        "//pcomm/channel:__pkg__",
        "//pcomm/net:__pkg__",
        "//pcomm/p2p:__pkg__",
        "//pcomm/peer:__pkg__",
        "//pcomm/runtime:__pkg__",
        "//pcomm/shm:__pkg__",
        "//testing/fuzz:__pkg__",
        "//testing/sim:__pkg__",
    ],
    deps = [
        "//pcomm/base:platform",
        "//pcomm/memory",
        "//pcomm/ring",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)
