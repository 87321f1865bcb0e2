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

_WITH_MPI = [
    "-Wl,--undefined=PMPI_Init",
    "-Wl,-z,defs",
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

# Each of these holds an engine of its own, and shows nothing of it.
[
    cc_binary(
        name = name,
        linkopts = _WITH_MPI + ["-Wl,--version-script=$(location mpi.lds)"],
        linkshared = True,
        tags = ["manual"],
        deps = [
            "mpi.lds",
            library,
        ],
    )
    for name, library in {
        "libmpi.so": "//pcomm/mpi",
        "libmpi_abi.so": "//pcomm/mpi:with_standard_abi",
    }.items()
]

# The installation makes this depend on libmpi.so.12.
cc_binary(
    name = "libmpifort.so",
    linkopts = ["-Wl,--version-script=$(location mpifort.lds)"],
    linkshared = True,
    tags = ["manual"],
    deps = [
        "mpifort.lds",
        "//pcomm/mpi/fortran",
    ],
)

# This is the face on the engine of libpcomm.so, for programs that use both interfaces.
cc_binary(
    name = "libpcomm_mpi.so",
    srcs = [":libpcomm.so"],
    linkopts = _WITH_MPI,
    linkshared = True,
    tags = ["manual"],
    deps = ["//pcomm/mpi"],
)
