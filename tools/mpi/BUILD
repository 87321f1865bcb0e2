# Knows how to start MPI programs on an installation's libraries: mpiexec, and pcomm-mpi under other launchers.

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/starlark:merged_library.bzl", "merged_library", "merged_test")

merged_library(
    name = "mpi",
    srcs = [
        "command_line.cc",
        "installation.cc",
    ],
    hdrs = [
        "command_line.h",
        "installation.h",
    ],
    deps = [
        "//pcomm/base:errors",
        "//pcomm/base:status_macros",
        "//tools/launch",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

[
    cc_binary(
        name = name,
        srcs = [source],
        deps = [
            ":mpi",
            "//pcomm/base:errors",
            "//pcomm/base:status_macros",
            "//tools/launch",
            "@com_google_absl//absl/status",
            "@com_google_absl//absl/status:statusor",
            "@com_google_absl//absl/strings:str_format",
        ],
    )
    for name, source in {
        "mpiexec": "mpiexec.cc",
        "pcomm-mpi": "pcomm_mpi.cc",
    }.items()
]

cc_binary(
    name = "libredirect.so",
    srcs = ["redirect.cc"],
    # The compiler must add no call of glibc or of a sanitizer's library.
    copts = [
        "-fno-builtin",
        "-fno-sanitize=all",
        "-fno-stack-protector",
    ],
    linkopts = [
        "-fno-sanitize=all",
        "-nostdlib",
        "-Wl,--as-needed",
    ],
    linkshared = True,
)

merged_test(
    name = "mpiexec_test",
    size = "small",
    srcs = ["mpiexec_test.cc"],
    data = [
        ":libredirect.so",
        ":mpiexec",
    ],
    deps = [
        "//tools/launch:subprocess",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)
