"""Declares pcomm's dependencies in a WORKSPACE."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load("//tools/starlark:installed_library.bzl", "installed_library")
load("//tools/starlark:offline_rules.bzl", "offline_rules")
load("//tools/starlark:system_deps.bzl", "system_deps")

# Abseil's own labels, by package. Each has a pkg-config file named after it.
_ABSEIL = {
    "algorithm": ["container"],
    "base": ["base", "config", "core_headers", "no_destructor"],
    "cleanup": ["cleanup"],
    "container": ["btree", "fixed_array", "flat_hash_map", "flat_hash_set", "inlined_vector", "node_hash_map"],
    "crc": ["crc32c"],
    "flags": ["flag", "parse", "reflection", "usage"],
    "functional": ["any_invocable", "function_ref", "overload"],
    "hash": ["hash"],
    "log": ["check", "initialize", "log"],
    "memory": ["memory"],
    "numeric": ["bits", "int128"],
    "random": ["distributions", "random"],
    "status": ["status", "statusor"],
    "strings": ["cord", "str_format", "string_view", "strings"],
    "synchronization": ["synchronization"],
    "time": ["time"],
    "types": ["span"],
}

_ABSEIL_PKG_CONFIG_EXCEPTIONS = {
    "algorithm:container": "algorithm_container",
    "flags:flag": "flags",
    "flags:parse": "flags_parse",
    "flags:reflection": "flags_reflection",
    "flags:usage": "flags_usage",
    "log:initialize": "log_initialize",
    "random:distributions": "random_distributions",
    "random:random": "random_random",
}

def _abseil_targets():
    targets = {}
    for package, names in _ABSEIL.items():
        for name in names:
            label = package + ":" + name
            targets["absl/" + label] = ["absl_%s.pc" % _ABSEIL_PKG_CONFIG_EXCEPTIONS.get(label, name)]
    return targets

# buildifier: disable=unnamed-macro
def pcomm_deps():
    """Takes each library that the workspace has not declared from $PCOMM_PREFIX, or /usr.

    Call it after the workspace's own declarations, and after other projects' macros.
    """
    offline_rules()
    system_deps()
    maybe(installed_library, name = "com_google_absl", headers = ["absl"], targets = _abseil_targets())
    maybe(
        installed_library,
        name = "com_google_googletest",
        headers = ["gmock", "gtest"],
        targets = {
            ":gtest": ["gmock", "gtest"],
            ":gtest_main": ["gmock_main", "gmock", "gtest"],
        },
    )
    maybe(installed_library, name = "highway", headers = ["hwy"], targets = {":hwy": ["hwy"]})
    maybe(installed_library, name = "lz4", headers = ["lz4.h"], targets = {":lz4": ["lz4"]})
    maybe(installed_library, name = "zstd", headers = ["zstd.h", "zstd_errors.h"], targets = {":zstd": ["zstd"]})
