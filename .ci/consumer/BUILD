load("@pcomm//testing:defs.bzl", "pcomm_binary", "pcomm_test")
load("@rules_cc//cc:defs.bzl", "cc_library")

pcomm_test(
    name = "two_hosts_test",
    size = "small",
    srcs = ["two_hosts_test.cc"],
    hosts = 2,
    ranks = 2,
)

pcomm_test(
    name = "mpi_test",
    size = "small",
    srcs = ["mpi_test.cc"],
    hosts = 2,
    ranks = 2,
    deps = ["@pcomm//pcomm/mpi"],
)

pcomm_binary(
    name = "hello",
    srcs = ["hello.cc"],
    ranks = 2,
)

cc_library(
    name = "public_headers",
    testonly = True,
    srcs = ["public_headers.cc"],
    deps = [
        "@pcomm//pcomm",
        "@pcomm//pcomm/codec",
        "@pcomm//testing",
        "@pcomm//testing/sim",
    ],
)

# Never built. check_no_flag_leaks.sh compares their commands.
[
    cc_library(
        name = name,
        testonly = True,
        srcs = ["hello.cc"],
        tags = ["manual"],
        deps = deps,
    )
    for name, deps in {
        "with_pcomm": [
            "@pcomm//pcomm",
            "@pcomm//pcomm/codec",
            "@pcomm//testing",
        ],
        "without_pcomm": [],
    }.items()
]
