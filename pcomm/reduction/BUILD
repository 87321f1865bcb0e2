# Knows how to combine arrays of elements, and nothing about ranks.

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "half",
    hdrs = ["half.h"],
    visibility = [
        "//pcomm:__pkg__",
        "//pcomm/datatype:__pkg__",
    ],
)

cc_library(
    name = "reduction",
    srcs = [
        "kernels.cc",
        "reducer.cc",
    ],
    hdrs = [
        "combine.h",
        "kernels.h",
        "reducer.h",
        "scalar.h",
    ],
    # The kernels must see NaN and -0. This follows the consumer's flags, and so wins.
    copts = ["-fno-fast-math"],
    # Highway includes the kernels' source again for every target.
    textual_hdrs = ["kernels.cc"],
    visibility = [
        "//pcomm:__pkg__",
        "//pcomm/collective:__pkg__",
        "//pcomm/halo:__pkg__",
        "//pcomm/mpi:__pkg__",
        "//pcomm/window:__pkg__",
    ],
    deps = [
        ":half",
        "//pcomm/codec:simd_targets",
        "@highway//:hwy",
    ],
)

cc_test(
    name = "reduction_test",
    size = "small",
    srcs = ["reduction_test.cc"],
    deps = [
        ":half",
        ":reduction",
        "//pcomm:reductions",
        "//pcomm/codec:simd_target_testing",
        "//pcomm/datatype",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)
