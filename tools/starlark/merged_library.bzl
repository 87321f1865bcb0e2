"""Compiles a target's sources as one unit.

Most of a small file's compile time goes to the headers of Abseil and the standard library. One unit
reads them once, and lets the compiler inline across files. Private names must differ among them.
"""

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

# One load of two fields that were just stored apart waits for every earlier store that missed the cache, as
# those to a ring do. Loops are still vectorised.
_NO_FUSED_LOADS = ["-fno-tree-slp-vectorize"]

def _unit(ctx):
    def include(names):
        return "".join(['#include "%s/%s"\n' % (ctx.label.package, name) for name in names])

    text = include(ctx.attr.names)
    if ctx.attr.otherwise:
        header, macro, source = ctx.attr.otherwise
        text = "%s#if %s\n%s#else\n%s#endif\n" % (include([header]), macro, text, include([source]))
    ctx.actions.write(ctx.outputs.out, text)

_merged_unit = rule(
    implementation = _unit,
    attrs = {"names": attr.string_list(), "otherwise": attr.string_list(), "out": attr.output()},
)

def merged_library(name, srcs, copts = [], otherwise = [], **kwargs):
    """A cc_library of one unit.

    Args:
      name: The library's name.
      srcs: Its sources and private headers, all in this package.
      copts: As for cc_library.
      otherwise: A header, a macro of that, and the source that replaces all others if the macro is 0.
      **kwargs: Other attributes of cc_library, but for textual_hdrs.
    """
    sources = [each for each in srcs if each.endswith(".cc")]
    unit = name + ".merged.cc"
    _merged_unit(name = name + "_unit", names = sources, otherwise = otherwise, out = unit, visibility = ["//visibility:private"])
    cc_library(
        name = name,
        srcs = [each for each in srcs if each not in sources] + [unit],
        # g++ takes an included file for a header, whose classes should not use private types.
        copts = ["-Wno-unknown-warning-option", "-Wno-subobject-linkage"] + _NO_FUSED_LOADS + copts,
        textual_hdrs = sources + otherwise[2:],
        **kwargs
    )

def merged_test(name, srcs, deps, apart = [], **kwargs):
    """A cc_test whose cases are one unit.

    Args:
      name: The test's name.
      srcs: As for merged_library.
      deps: As for cc_test.
      apart: Sources that are compiled alone, because .bazelrc gives them other flags.
      **kwargs: Other attributes of cc_test.
    """
    merged_library(name = name + "_cases", testonly = True, srcs = srcs, deps = deps, alwayslink = True)
    cc_test(name = name, srcs = apart, deps = [name + "_cases"] + deps, **kwargs)
