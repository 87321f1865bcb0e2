"""Fuzz targets."""

load("@rules_cc//cc:defs.bzl", "cc_test")

def fuzz_test(name, srcs, deps, seconds = 15):
    """A libFuzzer target. It exists under --config=asan only, and as a test it fuzzes briefly.

    Args:
      name: The target's name.
      srcs: Sources that define LLVMFuzzerTestOneInput.
      deps: What they need.
      seconds: How long the test fuzzes.
    """
    cc_test(
        name = name,
        size = "small",
        srcs = srcs,
        args = ["-max_total_time=%d" % seconds, "-seed=1", "-verbosity=0"],
        linkopts = ["-fsanitize=fuzzer"],
        target_compatible_with = select({
            Label(":libfuzzer"): [],
            "//conditions:default": [Label(":incompatible")],
        }),
        deps = deps,
    )
