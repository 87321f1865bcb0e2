"""Finds out what goes into a program or a library."""

visibility("//tools/...")

LinkedInfo = provider(
    doc = "Describes a target and all that it depends on.",
    fields = {
        "objects": "The object files of those in the main repository.",
        "repositories": "The folders of the other repositories.",
    },
)

_EDGES = ["data", "deps", "dynamic_deps", "implementation_deps"]

def _linked(target, ctx):
    below = [dep[LinkedInfo] for edge in _EDGES for dep in getattr(ctx.rule.attr, edge, []) if LinkedInfo in dep]
    folder = target.label.workspace_root
    objects = [each.objects for each in below]
    if not folder and OutputGroupInfo in target and hasattr(target[OutputGroupInfo], "compilation_outputs"):
        objects.append(target[OutputGroupInfo].compilation_outputs)
    return LinkedInfo(
        objects = depset(transitive = objects),
        repositories = depset([folder] if folder else [], transitive = [each.repositories for each in below]),
    )

linked = aspect(implementation = _linked, attr_aspects = _EDGES)

def _all_objects(ctx):
    return DefaultInfo(files = depset(transitive = [dep[LinkedInfo].objects for dep in ctx.attr.deps]))

all_objects = rule(
    doc = "Gives a shared library all of `deps`. A linker would leave out what only its users call.",
    implementation = _all_objects,
    attrs = {"deps": attr.label_list(aspects = [linked])},
)
