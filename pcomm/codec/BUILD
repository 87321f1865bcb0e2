# Knows how to shrink a message, losslessly, given the messages before it.

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//tools/starlark:fuzz_test.bzl", "fuzz_test")
load("//tools/starlark:merged_library.bzl", "merged_test")

package(default_visibility = ["//visibility:private"])

PUBLIC_HEADERS = [
    "decoder.h",
    "element_type.h",
    "encoder.h",
    "frame.h",
    "mode.h",
    "options.h",
]

# Both ends must predict the same bits. These follow the consumer's flags, and so win.
IEEE_COPTS = [
    "-fno-fast-math",
    "-ffp-contract=off",
]

cc_library(
    name = "codec",
    hdrs = PUBLIC_HEADERS,
    visibility = ["//visibility:public"],
    deps = [
        ":internal",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "enums",
    hdrs = [
        "element_type.h",
        "mode.h",
    ],
    visibility = [
        "//pcomm/base:__pkg__",
        "//pcomm/channel/compression:__pkg__",
    ],
)

cc_library(
    name = "simd_targets",
    hdrs = ["internal/simd_targets.h"],
    visibility = ["//pcomm/reduction:__pkg__"],
)

cc_library(
    name = "simd_target_testing",
    testonly = True,
    hdrs = ["testing/simd_target.h"],
    visibility = ["//pcomm/reduction:__pkg__"],
    deps = [
        ":simd_targets",
        "@highway//:hwy",
    ],
)

cc_library(
    name = "crc",
    hdrs = [
        "internal/bytes.h",
        "internal/crc.h",
    ],
    visibility = ["//pcomm/channel/compression:__pkg__"],
    deps = [":internal"],
)

cc_library(
    name = "internal",
    srcs = [
        "decoder.cc",
        "encoder.cc",
        "options.cc",
    ] + glob(["internal/*.cc"]),
    hdrs = PUBLIC_HEADERS + glob(
        ["internal/*.h"],
        exclude = ["internal/*-inl.h"],
    ),
    copts = IEEE_COPTS,
    # Highway includes each kernel's source again for every target.
    textual_hdrs = [
        "internal/crc.cc",
        "internal/residuals.cc",
        "internal/shuffle.cc",
    ] + glob(["internal/*-inl.h"]),
    deps = [
        "@com_google_absl//absl/crc:crc32c",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@highway//:hwy",
        "@lz4",
        "@zstd",
    ],
)

cc_library(
    name = "testing",
    testonly = True,
    srcs = [
        "testing/streams.cc",
        "testing/synthetic.cc",
    ],
    hdrs = [
        "testing/golden.h",
        "testing/simd_target.h",
        "testing/streams.h",
        "testing/synthetic.h",
    ],
    deps = [
        ":internal",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@highway//:hwy",
    ],
)

# A library, so that two tests share one compilation.
cc_library(
    name = "portability_tests",
    testonly = True,
    srcs = ["portability_test.cc"],
    data = glob(["testdata/*.frames"]),
    deps = [
        ":internal",
        ":testing",
        "@com_google_absl//absl/crc:crc32c",
        "@com_google_googletest//:gtest",
    ],
    alwayslink = True,
)

merged_test(
    name = "codec_test",
    size = "small",
    srcs = [
        "chooser_test.cc",
        "decoder_test.cc",
        "encoder_test.cc",
        "options_test.cc",
        "testing/refusal.h",
    ],
    deps = [
        ":internal",
        ":portability_tests",
        ":testing",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_googletest//:gtest_main",
    ],
)

# Compiles the files that have floating-point arithmetic as a consumer's flags
# would. The linker takes these objects in place of the library's.
cc_test(
    name = "fast_math_test",
    size = "small",
    srcs = [
        "internal/fit.cc",
        "internal/residuals.cc",
    ],
    copts = [
        "-ffast-math",
        "-ffp-contract=fast",
        "-march=native",
    ] + IEEE_COPTS,
    linkopts = ["-ffast-math"],
    linkstatic = True,
    # What -march=native builds is of no use to another machine.
    tags = [
        "no-cache",
        "unsanitized",
    ],
    deps = [
        ":internal",
        ":portability_tests",
        "@com_google_googletest//:gtest_main",
        "@highway//:hwy",
    ],
)

fuzz_test(
    name = "decoder_fuzz_test",
    srcs = [
        "decoder_fuzz_test.cc",
        "testing/fuzzed.h",
    ],
    seconds = 10,
    deps = [
        ":internal",
        ":testing",
        "@com_google_absl//absl/log:check",
    ],
)

fuzz_test(
    name = "round_trip_fuzz_test",
    srcs = [
        "round_trip_fuzz_test.cc",
        "testing/fuzzed.h",
    ],
    seconds = 10,
    deps = [
        ":internal",
        ":testing",
        "@com_google_absl//absl/log:check",
    ],
)

cc_binary(
    name = "write_golden",
    testonly = True,
    srcs = ["testing/write_golden.cc"],
    deps = [":testing"],
)
