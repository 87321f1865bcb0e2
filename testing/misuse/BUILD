# Knows which misuses of the public API must not compile.

load("@rules_cc//cc:defs.bzl", "cc_test")
load(":must_not_compile.bzl", "must_not_compile_test")

must_not_compile_test(
    name = "misuse_test",
    size = "small",
    src = "misuse.cc",
    deps = ["//pcomm"],
)

cc_test(
    name = "plain_data_test",
    size = "small",
    srcs = ["plain_data_test.cc"],
    deps = [
        "//pcomm",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)
