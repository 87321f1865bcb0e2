"""Presents a library that is installed under a prefix as a Bazel repository."""

visibility("//tools/...")

_LOAD = 'load("@rules_cc//cc:defs.bzl", "cc_library")\n'

_HEADERS = """
cc_library(
    name = "installed_headers",
    hdrs = glob(["include/**"], allow_empty = True),
    includes = {includes},
    visibility = ["//:__subpackages__"],
)
"""

_TARGET = """
cc_library(
    name = {name},
    linkopts = {linkopts},
    visibility = ["//visibility:public"],
    deps = ["//:installed_headers"],
)
"""

# Starlark has no `while`; no closure comes near this many files.
_MAX_PKG_CONFIG_FILES = 1000

def _library_directory(ctx, prefix):
    multiarch = "%s/lib/%s-linux-gnu" % (prefix, {"amd64": "x86_64"}.get(ctx.os.arch, ctx.os.arch))
    for directory in [multiarch, prefix + "/lib64"]:
        if ctx.path(directory + "/pkgconfig").exists:
            return directory
    return prefix + "/lib"

def _pkg_config_flags(ctx, directory, root):
    """Returns the -l flags of `root` and of all that it requires, which --as-needed makes necessary."""
    files = [root]
    flags = []
    for index in range(_MAX_PKG_CONFIG_FILES):
        if index == len(files):
            break
        for line in ctx.read("%s/pkgconfig/%s" % (directory, files[index])).splitlines():
            key, _, value = line.partition(":")
            if key == "Requires":
                required = [entry.strip().split(" ")[0] + ".pc" for entry in value.split(",") if entry.strip()]
                files.extend([file for file in required if file not in files])
            elif key == "Libs":
                flags.extend([word for word in value.split(" ") if word.startswith("-l") and word not in flags])
    return flags

def _installed_library(ctx):
    prefix = ctx.getenv(ctx.attr.prefix_variable, "/usr")
    sources = {header: ctx.path("%s/include/%s" % (prefix, header)) for header in ctx.attr.headers}
    missing = [source for source in sources.values() if not source.exists]
    if missing and not ctx.attr.optional:
        fail("%s does not exist. Set %s to where the library is installed, or declare @%s yourself." %
             (missing[0], ctx.attr.prefix_variable, ctx.name))
    for header, source in sources.items():
        ctx.watch(source)
        if not missing:
            ctx.symlink(source, "include/" + header)

    directory = _library_directory(ctx, prefix)
    search_flags = [] if prefix == "/usr" else ["-L" + directory, "-Wl,-rpath," + directory]
    build_files = {"": _LOAD + _HEADERS.format(includes = [] if missing else ["include"])}
    for label, libraries in ctx.attr.targets.items():
        package, name = label.split(":")
        linkopts = list(search_flags)
        for library in libraries:
            linkopts += _pkg_config_flags(ctx, directory, library) if library.endswith(".pc") else ["-l" + library]
        build_files[package] = build_files.get(package, _LOAD) + _TARGET.format(name = repr(name), linkopts = repr(linkopts))
    for package, text in build_files.items():
        ctx.file("./%s/BUILD.bazel" % package, text)

installed_library = repository_rule(
    implementation = _installed_library,
    attrs = {
        "headers": attr.string_list(doc = "The files and folders under include/ that belong to the library."),
        "optional": attr.bool(doc = "Whether the targets are empty, and no error, if the headers are missing."),
        "prefix_variable": attr.string(default = "PCOMM_PREFIX", doc = "Names the prefix, which is /usr if unset."),
        "targets": attr.string_list_dict(doc = "Maps 'package:name' to the libraries or pkg-config files that it links."),
    },
)
