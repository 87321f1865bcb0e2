# Tests the MPI face through mpi.h, a file for each chapter of the standard.

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")
load("//testing:defs.bzl", "pcomm_test")
load("//tools/starlark:fuzz_test.bzl", "fuzz_test")
load("//tools/starlark:merged_library.bzl", "merged_library")

_DATATYPE_MODEL = [
    "datatype_model.cc",
    "datatype_model.h",
    "support.h",
    "typemap.h",
]

_DATATYPE_MODEL_DEPS = [
    "@com_google_absl//absl/status",
    "@com_google_absl//absl/strings",
]

[
    merged_library(
        name = name + "_test_cases",
        testonly = True,
        srcs = _DATATYPE_MODEL + [
            "collectives_test.cc",
            "communicators_test.cc",
            "datatypes_test.cc",
            "environment_test.cc",
            "failures_test.cc",
            "files_test.cc",
            "messages_test.cc",
            "topologies_test.cc",
            "windows_test.cc",
        ] + (["fortran_test.cc"] if name == "mpich_abi" else []),
        deps = _DATATYPE_MODEL_DEPS + [
            library,
            "//pcomm",
            "//testing",
            "//testing/fuzz:input",
            "@com_google_googletest//:gtest",
        ] + (["//pcomm/mpi/fortran"] if name == "mpich_abi" else []),
        alwayslink = True,
    )
    for name, library in {
        "mpich_abi": "//pcomm/mpi",
        "standard_abi": "//pcomm/mpi:with_standard_abi",
    }.items()
]

pcomm_test(
    name = "mpich_abi_test",
    srcs = [],
    env = {"PCOMM_CHECK": "off"},
    hosts = [
        1,
        2,
    ],
    ranks = [5],
    deps = [":mpich_abi_test_cases"],
)

# The same programs must pass the checks, which a pcomm_test has by default.
pcomm_test(
    name = "checked_test",
    srcs = [],
    # These two go beyond the standard: they receive into elements that overlap, and start before they post.
    args = ["--gtest_filter=-*RandomOnesAgreeWithTheirTypemaps:*NoAccessLandsBeforeItsTargetHasPosted*"],
    hosts = 2,
    ranks = 4,
    deps = [":mpich_abi_test_cases"],
)

pcomm_test(
    name = "standard_abi_test",
    srcs = [],
    env = {"PCOMM_CHECK": "off"},
    ranks = 3,
    tags = ["unsanitized"],
    deps = [":standard_abi_test_cases"],
)

cc_binary(
    name = "check_specimen",
    testonly = True,
    srcs = [
        "check_specimen.cc",
        "support.h",
    ],
    # The reports name its lines.
    copts = [
        "-g",
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = ["//pcomm/mpi"],
)

cc_test(
    name = "checks_test",
    srcs = [
        "checks_test.cc",
        "standstill_test.cc",
    ],
    data = [
        ":check_specimen",
        "//tools:pcomm",
    ],
    deps = [
        "//pcomm/mpi:check_parts",
        "//tools/launch:subprocess",
        "@com_google_absl//absl/base:config",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest_main",
    ],
)

fuzz_test(
    name = "datatypes_fuzz_test",
    srcs = _DATATYPE_MODEL + ["datatypes_fuzz_test.cc"],
    seconds = 5,
    deps = _DATATYPE_MODEL_DEPS + [
        "//pcomm/mpi",
        "@com_google_absl//absl/log:check",
    ],
)
