"""The rule sets that let tools/bazel build without a download."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")

visibility("//tools/...")

_INSTALL_BASE = "/pcomm_install_base/"

# buildifier: disable=unnamed-macro
def offline_rules():
    """Under tools/bazel, declares those that the workspace has not. Any other Bazel keeps its defaults."""

    # A macro cannot read the environment, and --override_repository would beat the workspace. But a
    # macro can see where Bazel is installed, and tools/bazel keeps the rule sets beside that.
    built_in_tools = native.existing_rule("bazel_tools") or {}
    folder, found, _ = built_in_tools.get("path", "").partition(_INSTALL_BASE)
    if found:
        for name in ["bazel_skylib", "rules_cc", "rules_python", "rules_shell"]:
            maybe(native.local_repository, name = name, path = folder + "/" + name)
