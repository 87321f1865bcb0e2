# Knows errors, options, and the few system calls that every layer needs.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/starlark:merged_library.bzl", "merged_test")

package(default_visibility = ["//:internals"])

cc_library(
    name = "assertion",
    hdrs = ["assertion.h"],
)

cc_library(
    name = "protocol_version",
    hdrs = ["protocol_version.h"],
)

cc_library(
    name = "descriptor",
    hdrs = ["descriptor.h"],
    deps = [
        ":errors",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "errors",
    srcs = ["errors.cc"],
    hdrs = ["errors.h"],
    deps = [
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "fence",
    srcs = ["fence.cc"],
    hdrs = ["fence.h"],
)

cc_library(
    name = "local_socket",
    srcs = ["local_socket.cc"],
    hdrs = ["local_socket.h"],
    deps = [
        ":descriptor",
        ":status_macros",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings:str_format",
    ],
)

cc_library(
    name = "mutex",
    srcs = ["mutex.cc"],
    hdrs = ["mutex.h"],
    deps = [
        ":fence",
        "@com_google_absl//absl/base:core_headers",
    ],
)

cc_library(
    name = "options",
    hdrs = ["options.h"],
    deps = [
        "//pcomm/codec:enums",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/time",
    ],
)

cc_library(
    name = "platform",
    hdrs = ["platform.h"],
    deps = ["@com_google_absl//absl/status:statusor"],
)

cc_library(
    name = "record_socket",
    srcs = ["record_socket.cc"],
    hdrs = ["record_socket.h"],
    deps = [
        ":descriptor",
        ":status_macros",
        ":wire",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "status_macros",
    hdrs = ["status_macros.h"],
    deps = [
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/status",
    ],
)

cc_library(
    name = "system_limits",
    srcs = ["system_limits.cc"],
    hdrs = ["system_limits.h"],
    deps = [
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "wire",
    hdrs = ["wire.h"],
)

cc_library(
    name = "rank",
    hdrs = ["rank.h"],
)

cc_library(
    name = "envelope",
    hdrs = ["envelope.h"],
    deps = [":rank"],
)

merged_test(
    name = "base_test",
    size = "small",
    srcs = [
        "mutex_test.cc",
        "record_socket_test.cc",
        "system_limits_test.cc",
        "wire_test.cc",
    ],
    tags = ["tsan"],
    deps = [
        ":fence",
        ":mutex",
        ":record_socket",
        ":system_limits",
        ":wire",
        "//testing/suite:matchers",
        "@com_google_googletest//:gtest",
        "@com_google_googletest//:gtest_main",
    ],
)

cc_library(
    name = "json",
    srcs = ["json.cc"],
    hdrs = ["json.h"],
    deps = ["@com_google_absl//absl/strings:str_format"],
)

cc_library(
    name = "traffic",
    hdrs = ["traffic.h"],
    deps = [
        ":rank",
        "@com_google_absl//absl/time",
    ],
)

cc_library(
    name = "uninherited",
    srcs = ["uninherited.cc"],
    hdrs = ["uninherited.h"],
    deps = [
        ":errors",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status:statusor",
    ],
)

cc_library(
    name = "stable_hash",
    hdrs = ["stable_hash.h"],
)

cc_library(
    name = "status_on_wire",
    hdrs = ["status_on_wire.h"],
    deps = ["@com_google_absl//absl/status"],
)

cc_library(
    name = "spelling",
    srcs = ["spelling.cc"],
    hdrs = ["spelling.h"],
    deps = [
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)
