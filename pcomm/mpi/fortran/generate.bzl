"""Writes mpif.h, the source of the module `mpi`, and the C++ functions that Fortran calls."""

load("//pcomm/mpi/interface:constants.bzl", "CONSTANTS")
load(":bindings.bzl", "BINDINGS")

visibility("private")

_PREFIXES = ["MPI", "PMPI"]

# MPI_SIZEOF has a specific subroutine for each of these types and kinds. One with a macro exists only where the
# compiler defines that.
_SIZED = [
    struct(name = "%s%d" % (name, kind), type = "%s(kind=%d)" % (name, kind), size = parts * size, macro = macros.get(kind))
    for name, parts, sizes, macros in [
        ("character", 1, {1: 1}, {}),
        ("complex", 2, {4: 4, 8: 8, 10: 16, 16: 16}, {10: "__GFC_REAL_10__", 16: "__GFC_REAL_16__"}),
        ("integer", 1, {1: 1, 2: 2, 4: 4, 8: 8, 16: 16}, {16: "__GFC_INT_16__"}),
        ("logical", 1, {1: 1, 2: 2, 4: 4, 8: 8}, {}),
        ("real", 1, {4: 4, 8: 8, 10: 16, 16: 16}, {10: "__GFC_REAL_10__", 16: "__GFC_REAL_16__"}),
    ]
    for kind, size in sizes.items()
]

# A program that was compiled with the module of MPICH 4 or 5 calls these instead. Each has a twin for arrays.
_SIZED_IN_MPICH = {
    1: ["ch", "ch1", "i1"],
    2: ["i2"],
    4: ["i", "i4", "l", "l4", "r", "r4"],
    8: ["cx", "cx8", "d", "i8", "r8"],
    16: ["cx16"],
}

def _value_in_fortran(name, value):
    if name.startswith("MAX_"):
        return value - 1  # A text has no final zero.
    if value >> 24 in [0x64, 0x66]:
        return value + 1  # MPICH's ABI has a key of its own for each predefined attribute.
    return value - (1 << 32) if value >= 1 << 31 else value

def _constants():
    return [
        "      INTEGER%s MPI_%s\n      PARAMETER (MPI_%s=%d)" % (
            "(KIND=MPI_OFFSET_KIND)" if kind == "MPI_Offset" else "",
            name,
            name,
            _value_in_fortran(name, values[0]),
        )
        for kind, names in CONSTANTS.items()
        for name, values in names.items()
        if not kind.endswith("*") and not name.startswith("F_") and values[0] != None
    ]

def _declaration(dummy):
    text = "%s :: %s%s" % (dummy.fortran, dummy.name, dummy.shape)
    return ["!GCC$ ATTRIBUTES NO_ARG_CHECK :: " + dummy.name, text] if dummy.fortran == "type(*)" else [text]

def _subroutine(name, dummies):
    return "\n".join(
        ["    subroutine %s(%s)" % (name, ", &\n        ".join([each.name for each in dummies])), "      import"] +
        ["      " + line for each in dummies for line in _declaration(each)] +
        ["    end subroutine"],
    )

def _interface(prefix, binding):
    name = "%s_%s" % (prefix, binding.name)
    if not binding.has_cptr_form:
        return "  interface\n%s\n  end interface" % _subroutine(name, binding.dummies)
    with_cptr = [struct(name = each.name, fortran = "type(c_ptr)", shape = "") if each.name == "baseptr" else each for each in binding.dummies]
    return "  interface %s\n%s\n%s\n  end interface" % (name, _subroutine(name, binding.dummies), _subroutine(name + "_cptr", with_cptr))

def _sizeof_interface(sized):
    text = _subroutine("MPI_Sizeof_" + sized.name, [
        struct(name = "x", fortran = sized.type.replace("character(", "character(len=*, "), shape = "(..)"),
        struct(name = "size", fortran = "integer", shape = ""),
        struct(name = "ierror", fortran = "integer", shape = ""),
    ])
    return "#ifdef %s\n%s\n#endif" % (sized.macro, text) if sized.macro else text

def _definition(result, symbols, parameters, body):
    # A profiler may define any of the other names itself.
    return "\n".join(["%s %s(%s) {\n  %s;\n}" % (result, symbols[0], parameters, body)] + [
        '%s %s(%s) __attribute__((weak, alias("%s")));' % (result, each, parameters, symbols[0])
        for each in symbols[1:]
    ])

def _wrapper(binding):
    # The lengths of the texts follow all other arguments.
    parameters = ["%s* %s" % (each.c, each.name) for each in binding.dummies]
    parameters += ["size_t %s_length" % each.name for each in binding.dummies if each.c == "char"]
    symbols = [
        ("%s_%s%s_" % (prefix, binding.name, form)).lower()
        for form in (["", "_cptr"] if binding.has_cptr_form else [""])
        for prefix in reversed(_PREFIXES)
    ]
    start = "*ierror = " if binding.has_ierror else ("return " if binding.returns else "")
    return _definition(binding.returns or "void", symbols, ", ".join(parameters), start + binding.call)

def _sizeof_wrapper(size, in_mpich):
    symbols = ["mpi_sizeof_%s_" % each.name for each in _SIZED if each.size == size]
    symbols += ["__mpi_sizeofs_MOD_mpi_sizeof_" + name + twin for name in in_mpich for twin in ["", "v"]]
    return _definition("void", symbols, "void* x, MPI_Fint* size, MPI_Fint* ierror", "*size = %d;\n  *ierror = MPI_SUCCESS" % size)

_WRAPPERS = """// The build has made this file of pcomm/mpi/fortran. It follows the hand-written functions in one unit.

#pragma GCC diagnostic ignored "-Wunused-parameter"

namespace pcomm::mpi_internal::fortran {
extern "C" {
#pragma GCC visibility push(default)

%s

#pragma GCC visibility pop
}
}
"""

def _files(ctx):
    ctx.actions.expand_template(
        template = ctx.file._header,
        output = ctx.outputs.header,
        substitutions = {"@CONSTANTS@": "\n".join(_constants())},
    )
    ctx.actions.expand_template(
        template = ctx.file._module,
        output = ctx.outputs.module,
        substitutions = {
            # mpif.h declares the few that are functions.
            "@INTERFACES@": "\n".join([_interface(prefix, each) for prefix in _PREFIXES for each in BINDINGS if not each.returns]),
            "@SIZEOF@": "\n".join([_sizeof_interface(each) for each in _SIZED]),
        },
    )
    wrappers = [_wrapper(each) for each in BINDINGS]
    wrappers += [_sizeof_wrapper(size, _SIZED_IN_MPICH.get(size, [])) for size in {each.size: None for each in _SIZED}]
    ctx.actions.write(ctx.outputs.wrappers, _WRAPPERS % "\n\n".join(wrappers))

fortran_files = rule(
    implementation = _files,
    attrs = {
        "header": attr.output(),
        "module": attr.output(),
        "wrappers": attr.output(),
        "_header": attr.label(allow_single_file = True, default = ":mpif.h.in"),
        "_module": attr.label(allow_single_file = True, default = ":mpi.F90.in"),
    },
)
