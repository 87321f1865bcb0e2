# Knows what an installation and a bundle hold.

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/starlark:linked.bzl", "all_objects")

exports_files(
    [
        "carry.sh",
        "pack.sh",
    ],
    visibility = ["//tools:__pkg__"],
)

_LIBRARY = [
    "//pcomm",
    "//pcomm/codec",
]

all_objects(
    name = "objects",
    tags = ["manual"],
    deps = _LIBRARY,
)

cc_binary(
    name = "libpcomm.so",
    srcs = [":objects"],
    linkopts = ["-Wl,-z,defs"],
    linkshared = True,
    tags = ["manual"],
    deps = _LIBRARY,
)
