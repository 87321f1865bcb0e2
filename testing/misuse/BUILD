# Knows which misuses of the public API must not compile.

load(":must_not_compile.bzl", "must_not_compile_test")

must_not_compile_test(
    name = "misuse_test",
    size = "small",
    src = "misuse.cc",
    deps = ["//pcomm"],
)
