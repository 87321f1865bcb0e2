"""What always comes from the machine, in WORKSPACE and Bzlmod builds alike."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load(":installed_library.bzl", "installed_library")

visibility("//tools/...")

def _prefix_repository(ctx):
    ctx.file("BUILD.bazel")
    ctx.file("prefix.bzl", "PREFIX = %r\n" % ctx.getenv("PCOMM_PREFIX", "/usr"))

# A rule cannot read the environment, so this tells pcomm_bundle where UCX and patchelf are.
_prefix = repository_rule(implementation = _prefix_repository)

# buildifier: disable=unnamed-macro
def system_deps():
    # Headers and a run path only: pcomm loads UCX when it needs it.
    maybe(installed_library, name = "ucx", headers = ["ucp", "ucs", "uct"], optional = True, targets = {":ucx": []})
    maybe(_prefix, name = "pcomm_prefix")
