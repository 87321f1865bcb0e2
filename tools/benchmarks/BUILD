# Knows how to time pcomm beside Open MPI and hand-written floors. tools/race runs it.

load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "race",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    # Vectorises the work that all contestants share.
    copts = ["-O3"],
    tags = ["manual"],
    deps = [
        "//examples:brick",
        "//examples:plate",
        "//pcomm",
        "//pcomm/base:descriptor",
        "//pcomm/base:fence",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@openmpi",
    ],
)
