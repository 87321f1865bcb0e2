# Knows what the engine may ask of whatever moves bytes.

load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "carrier",
    hdrs = [
        "carrier.h",
        "lease.h",
        "storage_access.h",
    ],
    visibility = [
        "//pcomm/board:__pkg__",
        "//pcomm/channel:__pkg__",
        "//pcomm/core:__pkg__",
        "//pcomm/net:__pkg__",
        "//pcomm/p2p:__pkg__",
        "//pcomm/peer:__pkg__",
        "//pcomm/progress:__pkg__",
        "//pcomm/runtime:__pkg__",
        "//pcomm/shm:__pkg__",
        "//testing/fuzz:__pkg__",
        "//testing/sim:__pkg__",
        "//tools/cli/doctor:__pkg__",
    ],
    deps = [
        "//pcomm/base:platform",
        "//pcomm/base:status_macros",
        "//pcomm/memory",
        "//pcomm/ring",
        "//pcomm/ring:layout",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)
