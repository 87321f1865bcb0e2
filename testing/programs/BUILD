# Knows how to generate programs over the whole public API, and what each must come to.

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools/starlark:merged_library.bzl", "merged_library")

package(default_testonly = True)

merged_library(
    name = "programs",
    srcs = [
        "busy_channels.cc",
        "collective_scenes.cc",
        "drop_scene.cc",
        "fan_in_scenes.cc",
        "halo_scenes.cc",
        "letter_scenes.cc",
        "multicast_scenes.cc",
        "one_sided_scene.cc",
        "part.cc",
        "play.cc",
        "program.cc",
        "record.cc",
        "settlement.cc",
        "shrink_scene.cc",
        "simulated.cc",
        "stream_scene.cc",
    ],
    hdrs = [
        "busy_channels.h",
        "dice.h",
        "part.h",
        "play.h",
        "program.h",
        "record.h",
        "scenes.h",
        "settlement.h",
        "simulated.h",
    ],
    # Optimising the scenes fully takes longer than CI spends in them.
    copts = ["-Og"],
    visibility = ["//testing:__subpackages__"],
    deps = [
        "//pcomm",
        "//pcomm/base:errors",
        "//pcomm/core",
        "//pcomm/ring:gate",
        "//pcomm/runtime",
        "//testing/sim",
        "@com_google_absl//absl/crc:crc32c",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)

cc_library(
    name = "killed",
    srcs = ["killed.cc"],
    hdrs = ["killed.h"],
    deps = [
        ":programs",
        "//pcomm/base:errors",
        "//pcomm/base:system_limits",
        "//testing/faults:ranks",
        "//testing/suite:rig",
        "//tools/launch",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)

cc_binary(
    name = "soak",
    srcs = ["soak.cc"],
    deps = [
        ":killed",
        ":programs",
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)

sh_test(
    name = "programs_test",
    srcs = ["programs_test.sh"],
    args = ["$(rootpath :soak)"],
    data = [":soak"],
)
