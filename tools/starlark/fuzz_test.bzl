"""Fuzz targets."""

load("@rules_cc//cc:defs.bzl", "cc_test")

def fuzz_test(name, srcs, deps, seconds = 15):
    """A test that runs the inputs in corpus/<name>. Under --config=asan it fuzzes on from those.

    Args:
      name: The target's name.
      srcs: Sources that define LLVMFuzzerTestOneInput.
      deps: What they need.
      seconds: How long the test fuzzes.
    """
    corpus = native.glob(["corpus/%s/*" % name], allow_empty = True)
    paths = [native.package_name() + "/" + each for each in corpus]
    fuzzing = ["-max_total_time=%d" % seconds, "-seed=1", "-verbosity=0", "-seed_inputs=" + ",".join(paths)]
    cc_test(
        name = name,
        size = "small",
        srcs = srcs,
        args = _if_fuzzing(fuzzing, paths),
        data = corpus,
        linkopts = _if_fuzzing(["-fsanitize=fuzzer"], []),
        deps = deps + ["//testing/fuzz:input"] + _if_fuzzing([], ["//testing/fuzz:replay_main"]),
    )

def _if_fuzzing(then, otherwise):
    return select({Label(":libfuzzer"): then, "//conditions:default": otherwise})
