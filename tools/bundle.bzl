"""Packs a program with all that it needs. docs/deploying.md is the manual."""

load("@pcomm_prefix//:prefix.bzl", "PREFIX")
load("//tools/starlark:linked.bzl", "LinkedInfo", "linked")

def _placements(ctx, program):
    """Returns where the program and its data go, as a map from the path to the file."""
    executable = program[DefaultInfo].files_to_run.executable
    path = "bin/" + executable.basename
    data = {}
    for file in program[DefaultInfo].default_runfiles.files.to_list():
        # Shared libraries go with all the others.
        if file != executable and not file.short_path.startswith("_solib_"):
            is_external = file.short_path.startswith("../")
            name = file.short_path.removeprefix("../") if is_external else ctx.workspace_name + "/" + file.short_path
            data["%s.runfiles/%s" % (path, name)] = file
    if data and program[DefaultInfo].files_to_run.repo_mapping_manifest:
        data[path + ".runfiles/_repo_mapping"] = program[DefaultInfo].files_to_run.repo_mapping_manifest
    return {path: executable} | data

def _pcomm_bundle(ctx):
    programs = [ctx.attr._launcher] + ctx.attr.binaries
    files = {}
    for program in programs:
        for path, file in _placements(ctx, program).items():
            if files.setdefault(path, file) != file:
                fail("%s and %s would both be %s" % (files[path].owner, file.owner, path))
    repositories = depset(transitive = [program[LinkedInfo].repositories for program in programs])

    manifest = ctx.actions.declare_file(ctx.label.name + ".manifest")
    lines = ["file\t%s\t%s\n" % (file.path, path) for path, file in files.items()]
    lines += ["repository\t%s\n" % folder for folder in repositories.to_list()]
    ctx.actions.write(manifest, "".join(lines))
    ctx.actions.run(
        executable = ctx.file._pack,
        arguments = [ctx.outputs.archive.path, manifest.path, PREFIX],
        inputs = depset(
            [manifest, ctx.file._carry] + files.values(),
            transitive = [program[DefaultInfo].default_runfiles.files for program in programs],
        ),
        outputs = [ctx.outputs.archive],
        # It reads this machine's libraries, of which Bazel knows nothing.
        execution_requirements = {"local": "1", "no-cache": "1"},
        mnemonic = "PcommBundle",
        progress_message = "Bundling %{label}",
        use_default_shell_env = True,
    )

_bundle = rule(
    implementation = _pcomm_bundle,
    attrs = {
        "archive": attr.output(),
        "binaries": attr.label_list(aspects = [linked], allow_empty = False),
        "_carry": attr.label(allow_single_file = True, default = "//tools/package:carry.sh"),
        "_launcher": attr.label(aspects = [linked], default = "//tools:pcomm"),
        "_pack": attr.label(allow_single_file = True, default = "//tools/package:pack.sh"),
    },
)

def pcomm_bundle(name, binaries, **kwargs):
    """Makes NAME.tar: a folder NAME whose programs run on any Linux with this machine's glibc or later.

    Args:
      name: The bundle's name.
      binaries: The pcomm_binary or cc_binary targets that go into NAME/bin, beside `pcomm`.
      **kwargs: The attributes that all rules have.
    """
    _bundle(name = name, archive = name + ".tar", binaries = binaries, **kwargs)
