"""Tests that the configured C++ compiler rejects certain lines."""

load("@rules_cc//cc:action_names.bzl", "ACTION_NAMES")
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

visibility("private")

def _compile_command(ctx, toolchain, context):
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    flags = ["-fsyntax-only", "-fdiagnostics-color=never", "-Werror=unused-result"]
    if "clang" in toolchain.compiler:
        flags.append("-ferror-limit=0")
    variables = cc_common.create_compile_variables(
        feature_configuration = features,
        cc_toolchain = toolchain,
        source_file = ctx.file.src.path,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + flags,
        include_directories = context.includes,
        quote_include_directories = context.quote_includes,
        system_include_directories = depset(transitive = [context.system_includes, context.external_includes]),
        preprocessor_defines = context.defines,
    )
    action = {"action_name": ACTION_NAMES.cpp_compile, "feature_configuration": features}
    return [cc_common.get_tool_for_action(**action)] + cc_common.get_memory_inefficient_command_line(variables = variables, **action)

def _must_not_compile_test(ctx):
    toolchain = find_cc_toolchain(ctx)
    context = cc_common.merge_compilation_contexts(compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps])
    log = ctx.actions.declare_file(ctx.label.name + ".diagnostics")
    ctx.actions.run_shell(
        inputs = depset([ctx.file.src], transitive = [context.headers, toolchain.all_files]),
        outputs = [log],
        arguments = [log.path] + _compile_command(ctx, toolchain, context),
        command = 'log=$1; shift; "$@" || exit; LC_ALL=C "$@" -DMISUSE 2>"$log" || true',
        mnemonic = "MustNotCompile",
        use_default_shell_env = True,
    )
    test = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = test, target_file = ctx.file._matcher, is_executable = True)
    return [
        DefaultInfo(executable = test, runfiles = ctx.runfiles([ctx.file.src, log])),
        RunEnvironmentInfo({"DIAGNOSTICS": log.short_path, "SOURCE": ctx.file.src.short_path}),
    ]

must_not_compile_test = rule(
    doc = """`src` compiles as it is: that is the control. With -DMISUSE, each of its lines that ends
in `// REJECTED: REGEX` causes an error that matches.""",
    implementation = _must_not_compile_test,
    test = True,
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(),
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "src": attr.label(allow_single_file = [".cc"], mandatory = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_matcher": attr.label(allow_single_file = True, default = ":match_diagnostics.sh"),
    },
)
