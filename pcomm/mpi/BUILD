# The MPI face: the C interface of the standard, as a thin layer over the core. docs/mpi.md is the manual.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//pcomm/mpi/interface:generate.bzl", "mpi_wrappers")
load("//tools/starlark:merged_library.bzl", "merged_library")

# These two know no ABI, and so are compiled once.
cc_library(
    name = "arithmetic",
    srcs = ["arithmetic.cc"],
    hdrs = ["arithmetic.h"],
    # Minima and maxima must see NaN. This follows the consumer's flags, and so wins.
    copts = ["-fno-fast-math"],
    deps = [
        "//pcomm:reductions",
        "//pcomm/datatype",
        "//pcomm/reduction",
    ],
)

cc_library(
    name = "shape",
    srcs = ["shape.cc"],
    hdrs = ["shape.h"],
    local_defines = select({
        "//tools/starlark:libfuzzer": ["PCOMM_FUZZING"],
        "//conditions:default": [],
    }),
    deps = ["//pcomm/datatype"],
)

# These parts of the checks know no ABI either.
_CHECK_PARTS = ["check/" + name for name in [
    "footprint",
    "inquiry",
    "site",
    "stack",
    "standstill",
    "threads",
]]

merged_library(
    name = "check_parts",
    srcs = [part + ".cc" for part in _CHECK_PARTS],
    hdrs = [part + ".h" for part in _CHECK_PARTS],
    visibility = ["//testing/mpi:__pkg__"],
    deps = [
        "//pcomm/base:descriptor",
        "//pcomm/base:rank",
        "//pcomm/base:stable_hash",
        "//pcomm/base:system_limits",
        "//pcomm/base:wire",
        "//pcomm/core",
        "//pcomm/datatype",
        "//pcomm/memory",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "fortran_attributes",
    textual_hdrs = ["fortran_attributes.h"],
    visibility = ["//pcomm/mpi/fortran:__pkg__"],
)

cc_library(
    name = "test_hooks",
    hdrs = ["test_hooks.h"],
    visibility = ["//testing:__pkg__"],
    deps = [
        "//pcomm/core",
        "@com_google_absl//absl/status",
    ],
)

mpi_wrappers(
    name = "wrappers",
    out = "wrappers.cc",
)

# The wrappers come last, since only the sources declare what they call.
_SOURCES = [
    "arguments.h",
    "attributes.h",
    "blocks.cc",
    "blocks.h",
    "call.cc",
    "call.h",
    "collective_call.cc",
    "collective_call.h",
    "collectives.cc",
    "comm.cc",
    "comm.h",
    "completion.cc",
    "data.cc",
    "data.h",
    "datatype.cc",
    "datatype.h",
    "derived_datatypes.cc",
    "environment.cc",
    "errhandler.cc",
    "errhandler.h",
    "errors.cc",
    "errors.h",
    "exchange.cc",
    "exchange.h",
    "external32.cc",
    "external32.h",
    "fortran_attributes.cc",
    "failures.cc",
    "failures.h",
    "graphs.cc",
    "grids.cc",
    "group.cc",
    "info.cc",
    "info.h",
    "inlined_calls.h",
    "messages.cc",
    "messages.h",
    "object.h",
    "op.cc",
    "op.h",
    "packing.cc",
    "predefined_datatypes.cc",
    "process.h",
    "process_group.cc",
    "process_group.h",
    "reductions.cc",
    "refusals.cc",
    "request.cc",
    "request.h",
    "send_buffer.cc",
    "send_buffer.h",
    "status.cc",
    "status.h",
    "topology.cc",
    "topology.h",
] + glob(
    [
        "check/*",
        "io/*",
        "one_sided/*",
    ],
    allow_empty = True,
    exclude = [part + ".*" for part in _CHECK_PARTS],
) + ["wrappers.cc"]

_DEPS = [
    ":arithmetic",
    ":check_parts",
    ":fortran_attributes",
    ":shape",
    ":test_hooks",
    "//pcomm:handles",
    "//pcomm/base:descriptor",
    "//pcomm/base:errors",
    "//pcomm/base:spelling",
    "//pcomm/base:stable_hash",
    "//pcomm/base:options",
    "//pcomm/base:rank",
    "//pcomm/base:status_macros",
    "//pcomm/boot",
    "//pcomm/collective",
    "//pcomm/core",
    "//pcomm/datatype",
    "//pcomm/memory",
    "//pcomm/progress",
    "//pcomm/recovery",
    "//pcomm/window",
    "@com_google_absl//absl/base:core_headers",
    "@com_google_absl//absl/container:btree",
    "@com_google_absl//absl/container:flat_hash_set",
    "@com_google_absl//absl/crc:crc32c",
    "@com_google_absl//absl/functional:function_ref",
    "@com_google_absl//absl/memory",
    "@com_google_absl//absl/numeric:int128",
    "@com_google_absl//absl/container:fixed_array",
    "@com_google_absl//absl/container:flat_hash_map",
    "@com_google_absl//absl/container:inlined_vector",
    "@com_google_absl//absl/container:node_hash_map",
    "@com_google_absl//absl/functional:any_invocable",
    "@com_google_absl//absl/status",
    "@com_google_absl//absl/status:statusor",
    "@com_google_absl//absl/strings",
    "@com_google_absl//absl/strings:cord",
    "@com_google_absl//absl/strings:str_format",
    "@com_google_absl//absl/time",
]

# This has the ABI of MPICH.
merged_library(
    name = "mpi",
    srcs = _SOURCES,
    hdrs = ["group.h"],
    visibility = ["//visibility:public"],
    deps = _DEPS + ["//pcomm/mpi/interface:mpich_abi"],
)

merged_library(
    name = "with_standard_abi",
    srcs = _SOURCES,
    hdrs = ["group.h"],
    visibility = [
        "//testing/mpi:__pkg__",
        "//tools/package:__pkg__",
    ],
    deps = _DEPS + ["//pcomm/mpi/interface:standard_abi"],
)
