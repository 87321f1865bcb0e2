"""Libraries that always come from the machine, in WORKSPACE and Bzlmod builds alike."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load(":installed_library.bzl", "installed_library")

visibility("//tools/...")

# buildifier: disable=unnamed-macro
def system_deps():
    # Headers and a run path only: pcomm loads UCX when it needs it.
    maybe(installed_library, name = "ucx", headers = ["ucp", "ucs", "uct"], targets = {":ucx": []})
