"""Tests and programs that run on several ranks. docs/bazel.md is the manual."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

_MAX_RANKS = 4096
_MAX_HOSTS = 250

# Ranks that outnumber the cores sleep instead of spinning, and a request for
# more cores than a small machine has would not be met.
_MAX_DECLARED_CPUS = 2

# With several layouts, these go to the library that holds the sources.
_COMPILE_ATTRIBUTES = ["copts", "cxxopts", "defines", "includes", "local_defines"]
_SHARED_ATTRIBUTES = ["compatible_with", "data", "features", "target_compatible_with", "toolchains"]

def _check_count(name, attribute, count, most):
    if type(count) != "int" or count < 1 or count > most:
        fail("%s: %s must be a number from 1 to %d, not %r" % (name, attribute, most, count))

def _layouts(name, ranks, hosts):
    """Returns each (ranks, hosts) pair that leaves no host empty."""
    layouts = {}
    for rank_count in ranks:
        _check_count(name, "ranks", rank_count, _MAX_RANKS)
        for host_count in hosts:
            _check_count(name, "hosts", host_count, _MAX_HOSTS)
            if host_count <= rank_count:
                layouts[(rank_count, host_count)] = None
    if not layouts:
        fail("%s: every host needs a rank, but ranks = %r and hosts = %r" % (name, ranks, hosts))
    return layouts.keys()

def _with_layout(rule, ranks, hosts, srcs, local_defines = [], **kwargs):
    rule(
        srcs = srcs + [Label(":layout.cc")],
        local_defines = local_defines + ["PCOMM_DECLARED_RANKS=%d" % ranks, "PCOMM_DECLARED_HOSTS=%d" % hosts],
        **kwargs
    )

def _test(ranks, hosts, tags, **kwargs):
    if not [tag for tag in tags if tag.startswith(("cpu:", "resources:cpu:"))]:
        tags = tags + ["cpu:%d" % min(ranks, _MAX_DECLARED_CPUS)]
    _with_layout(cc_test, ranks, hosts, tags = tags, **kwargs)

def _as_list(value):
    return value if type(value) == "list" else [value]

def pcomm_test(name, srcs, ranks, hosts = 1, deps = [], tags = [], **kwargs):
    """Runs GoogleTest files on every rank of a job, as one Bazel test.

    Args:
      name: The test's name. If `ranks` or `hosts` is a list, it names a test_suite of tests called
        `<name>_ranks<R>_hosts<H>`, without those that have more hosts than ranks.
      srcs: Sources with TESTs and no main function.
      ranks: The number of ranks, or a list of numbers.
      hosts: The number of network namespaces to spread them over, or a list of numbers.
      deps: As for cc_test. pcomm and GoogleTest are there already.
      tags: As for cc_test. A `cpu:N` replaces the default, which is the ranks but at most 2.
      **kwargs: Other attributes of cc_test.
    """
    layouts = _layouts(name, _as_list(ranks), _as_list(hosts))
    deps = deps + [Label(":internal_test_main")]
    if type(ranks) == "int" and type(hosts) == "int":
        _test(ranks, hosts, tags, name = name, srcs = srcs, deps = deps, **kwargs)
        return

    library = {key: kwargs.pop(key) for key in _COMPILE_ATTRIBUTES if key in kwargs}
    library.update({key: kwargs[key] for key in _SHARED_ATTRIBUTES if key in kwargs})
    cc_library(
        name = name + "_sources",
        testonly = True,
        srcs = srcs,
        linkstatic = True,
        tags = ["manual"],
        visibility = ["//visibility:private"],
        deps = deps,
        alwayslink = True,
        **library
    )
    tests = []
    for rank_count, host_count in layouts:
        tests.append("%s_ranks%d_hosts%d" % (name, rank_count, host_count))
        _test(rank_count, host_count, tags, name = tests[-1], srcs = [], deps = [name + "_sources"], **kwargs)
    native.test_suite(
        name = name,
        tags = ["manual"] if "manual" in tags else [],
        tests = tests,
        visibility = kwargs.get("visibility"),
    )

def pcomm_binary(name, srcs, ranks, hosts = 1, deps = [], **kwargs):
    """A program that starts itself on several ranks. Started by a launcher, it is one rank.

    Args:
      name: The program's name.
      srcs: As for cc_binary. Its main function joins the job.
      ranks: The number of ranks.
      hosts: The number of network namespaces to spread them over.
      deps: As for cc_binary. pcomm is there already.
      **kwargs: Other attributes of cc_binary.
    """
    _layouts(name, [ranks], [hosts])
    _with_layout(cc_binary, ranks, hosts, srcs, name = name, deps = deps + [Label(":internal_binary_start")], **kwargs)
