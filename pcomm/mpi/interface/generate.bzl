"""Writes mpi.h for either ABI, and the C functions that wrap the C++ ones."""

load(":checks.bzl", "checked_call")
load(":constants.bzl", "CONSTANTS")
load(":failures.bzl", "FAILURES")
load(":functions.bzl", "FUNCTIONS")
load(":tools.bzl", "TOOLS", "TOOL_CONSTANTS")
load(":unsupported.bzl", "UNSUPPORTED")

visibility("//pcomm/mpi/...")

_ALL = FUNCTIONS + FAILURES + UNSUPPORTED + TOOLS

def _prototype(profiling, function):
    parameters = [each.declaration for each in function.parameters if each.declaration]
    return "%s %s%s_%s(%s)" % (function.returns or "int", profiling, function.prefix, function.name, ", ".join(parameters) or "void")

def _definition(kind, name, value):
    number = "0x%x" % value if value > 0xffff else str(value)

    # Without a cast, the preprocessor can compare it.
    return "#define MPI_%s (%s%s)" % (name, "" if kind == "int" else "(%s)" % kind, number)

def _header(ctx):
    abi = 1 if ctx.attr.is_standard else 0
    constants = [
        _definition(kind, name, values[abi])
        for kind, names in CONSTANTS.items() + TOOL_CONSTANTS.items()
        for name, values in names.items()
        if values[abi] != None
    ]
    prototypes = [_prototype(profiling, each) + ";" for profiling in ["", "P"] for each in _ALL]
    ctx.actions.expand_template(
        template = ctx.file._template,
        output = ctx.outputs.out,
        substitutions = {
            "@CONSTANTS@": "\n".join(constants),
            "@FUNCTIONS@": "\n".join(prototypes),
            "@IS_STANDARD@": str(abi),
        },
    )

mpi_header = rule(
    implementation = _header,
    attrs = {
        "is_standard": attr.bool(doc = "Whether it has the standard's ABI, or else MPICH's."),
        "out": attr.output(),
        "_template": attr.label(allow_single_file = True, default = ":mpi.h.in"),
    },
)

def _body(function):
    arguments = [each.argument for each in function.parameters if each.argument]
    call = "%s(%s)" % (function.calls, ", ".join(arguments))
    if function.returns:
        return ["return %s;" % call]
    lines = ['Call call("%s_%s"%s);' % (function.prefix, function.name, ", Call::kAnytime" if function.anytime else "")]
    lines += [each.check for each in function.parameters if each.check]
    if function.refusal:
        return lines + ['return call.Refuse("%s");' % function.refusal]
    lines.append("if (!call.ok()) return call.Fail();")
    checked = checked_call(function, arguments)
    if checked:
        lines.append("if (call.is_checked()) return call.EndApart([=]() mutable { return %s; });" % checked)
    return lines + ["return call.End(%s);" % call]

def _wrapper(function):
    # A profiler may define the MPI_ name itself.
    return '%s {\n  %s\n}\n%s __attribute__((weak, alias("P%s_%s")));\n' % (
        _prototype("P", function),
        "\n  ".join(_body(function)),
        _prototype("", function),
        function.prefix,
        function.name,
    )

_WRAPPERS = """// The build has made this file of pcomm/mpi/interface. It follows the C++ functions in one unit.

#pragma GCC diagnostic ignored "-Wunused-parameter"

namespace pcomm::mpi_internal {
extern "C" {

%s
}
}
"""

def _wrappers(ctx):
    ctx.actions.write(ctx.outputs.out, _WRAPPERS % "\n".join([_wrapper(each) for each in _ALL]))

mpi_wrappers = rule(implementation = _wrappers, attrs = {"out": attr.output()})
