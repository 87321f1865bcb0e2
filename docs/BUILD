# Knows how to compile the C++ in the manual, and runs those samples that are tests.

load("//testing:defs.bzl", "pcomm_test")

genrule(
    name = "samples",
    srcs = ["//:README.md"] + glob(["*.md"]),
    outs = ["samples.cc"],
    cmd = "awk -f $(location extract_samples.awk) $(SRCS) >$@",
    tools = ["extract_samples.awk"],
)

pcomm_test(
    name = "samples_test",
    size = "small",
    srcs = [
        "sample_context.h",
        ":samples",
    ],
    # That one simulates a thousand jobs.
    args = ["--gtest_filter=-Solver.*"],
    hosts = 2,
    ranks = 3,
    deps = [
        "//pcomm/codec",
        "//pcomm/mpi",
        "//testing/sim",
        "@com_google_absl//absl/functional:any_invocable",
    ],
)
