# Knows how to feed whole ranks, and the parsers of several packages, input that no test foresaw.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/starlark:fuzz_test.bzl", "fuzz_test")

cc_library(
    name = "input",
    testonly = True,
    hdrs = ["input.h"],
    visibility = ["//:internals"],
)

cc_library(
    name = "replay_main",
    testonly = True,
    srcs = ["replay_main.cc"],
    visibility = ["//:internals"],
    deps = [
        ":input",
        "@com_google_absl//absl/log:check",
    ],
)

fuzz_test(
    name = "api_fuzz_test",
    srcs = ["api_fuzz_test.cc"],
    seconds = 5,
    deps = [
        "//testing/programs",
        "@com_google_absl//absl/log:check",
    ],
)

fuzz_test(
    name = "parsers_fuzz_test",
    srcs = ["parsers_fuzz_test.cc"],
    seconds = 5,
    deps = [
        "//pcomm/base:descriptor",
        "//pcomm/base:protocol_version",
        "//pcomm/base:record_socket",
        "//pcomm/base:wire",
        "//pcomm/boot",
        "//pcomm/boot/launcher:protocol",
        "//pcomm/boot/rendezvous",
        "//pcomm/carrier",
        "//pcomm/channel",
        "//pcomm/p2p",
        "//pcomm/peer",
        "@com_google_absl//absl/log:check",
        "@com_google_absl//absl/time",
    ],
)

fuzz_test(
    name = "shared_ring_fuzz_test",
    srcs = ["shared_ring_fuzz_test.cc"],
    seconds = 5,
    deps = [
        "//pcomm",
        "//testing",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/log:check",
    ],
)
