"""Derives each function's Fortran binding from its C prototype.

Types say most of it, and the standard's names of the parameters say the rest. A status and every handle but a
file's have the same bits in both languages. So has a LOGICAL, since the face takes all but 0 for true, and gives 1.
Hence a subroutine for an operation or an error handler can be called as the C function would be.
"""

load("//pcomm/mpi/interface:functions.bzl", "FUNCTIONS")
load("//pcomm/mpi/interface:unsupported.bzl", "UNSUPPORTED")

visibility("private")

_LOGICALS = ["commute", "flag", "high", "periods", "remain_dims", "reorder", "weighted"]

_KINDS = {"MPI_Aint": "MPI_ADDRESS_KIND", "MPI_Count": "MPI_COUNT_KIND", "MPI_Offset": "MPI_OFFSET_KIND"}

# These are older than MPI_ADDRESS_KIND, and have a default INTEGER in its place.
_WITH_DEFAULT_INTEGERS = [
    "Address",
    "Attr_get",
    "Attr_put",
    "Keyval_create",
    "Type_extent",
    "Type_hindexed",
    "Type_hvector",
    "Type_lb",
    "Type_struct",
    "Type_ub",
]

# Fortran passes no command line to these.
_WITHOUT_COMMAND_LINE = ["Info_create_env", "Init", "Init_thread"]

# A wrapper calls these functions of attributes.cc and special_cases.cc in place of the C function.
_BY_HAND = {
    "Grequest_start": "GrequestStart",
    "Info_get_string": "InfoGetString",
}
_ON_ATTRIBUTES = {
    "Attr_get": ("GetAttr", "Comm"),
    "Attr_put": ("SetAttr", "Comm"),
    "Keyval_create": ("CreateKeyval", "Comm"),
} | {
    "%s_%s" % (owner, name): (name.title().replace("_", ""), owner)
    for owner in ["Comm", "Type", "Win"]
    for name in ["create_keyval", "get_attr", "set_attr"]
}

def _dummy(name, fortran, c, argument = "{}", shape = ""):
    """Describes a dummy argument.

    Args:
      name: Its name.
      fortran: Its type in Fortran.
      c: The type that the wrapper gets a pointer to.
      argument: What the wrapper passes on, with {} for that pointer.
      shape: Its dimensions, if it is an array.

    Returns:
      A struct of those.
    """
    return struct(name = name, fortran = fortran, c = c, argument = argument.replace("{}", name), shape = shape)

def _address(function, name, argument, narrow_argument, shape = ""):
    if function in _WITH_DEFAULT_INTEGERS:
        return _dummy(name, "integer", "MPI_Fint", narrow_argument, shape)
    return _dummy(name, "integer(MPI_ADDRESS_KIND)", "MPI_Aint", argument, shape)

def _untyped(function, name):
    if name in ["attribute_val", "baseptr", "extra_state"]:
        return _address(function, name, "{}", "{}")

    # A call that detaches a buffer cannot give its address to Fortran.
    return _dummy(name, "type(*)", "void", "Discarded()" if name == "buffer_addr" else "Buffer({})", "(*)")

def _text(name, is_const, depth):
    if depth > 1:
        # Only the calls that spawn have lists of texts, and they are refused.
        return _dummy(name, "character(*)", "char", "nullptr", "(*)")
    if not is_const:
        return _dummy(name, "character(*)", "char", "TextOut({}, {}_length)")
    return _dummy(name, "character(*)", "char", "%s({}, {}_length).c_str()" % ("InfoText" if name in ["key", "value"] else "Text"))

def _number(function, name, kind, is_pointer, is_array):
    argument = "{}" if is_pointer else "*{}"
    shape = "(*)" if is_array else ""
    if kind == "MPI_Aint":
        narrow_argument = "Widened({}, *count).data()" if is_array else ("Narrowed({})" if is_pointer else argument)
        return _address(function, name, argument, narrow_argument, shape)
    if kind in _KINDS:
        return _dummy(name, "integer(%s)" % _KINDS[kind], kind, argument, shape)
    if kind == "MPI_File":
        argument = "FileInOut({})" if is_pointer else "PMPI_File_f2c(*{})"
    elif name.endswith("weights"):
        argument, shape = "Weights({})", "(*)"
    elif name == "indices":
        argument = "Indices({}, outcount)"
    elif name == "index" and not is_array:
        argument = "Index({})"
    return _dummy(name, "logical" if name in _LOGICALS else "integer", "MPI_Fint", argument, shape)

def _dummy_for(function, declaration):
    spelling, _, declarator = declaration.removeprefix("const ").rpartition(" ")
    kind, name = spelling.rstrip("*"), declarator.partition("[")[0]
    depth = declaration.count("*") + declaration.count("[")
    if function in _WITHOUT_COMMAND_LINE and name in ["argc", "argv"]:
        return struct(name = None, argument = "{}")
    if "_function" in kind:
        is_called_as_in_c = function not in _ON_ATTRIBUTES and function not in _BY_HAND
        return _dummy(name, "external", kind if is_called_as_in_c else "Subroutine")
    if kind == "void":
        return _untyped(function, name)
    if kind == "char":
        return _text(name, declaration.startswith("const "), depth)
    if kind == "MPI_Status":
        return _dummy(name, "integer", kind, "Status({})", "(MPI_STATUS_SIZE%s)" % (", *" if name.endswith("statuses") else ""))
    if declarator.endswith("[][3]"):
        return _dummy(name, "integer", "Range", shape = "(3, *)")
    return _number(function, name, kind, depth > 0, "[" in declarator)

def _binding(function):
    name = function.name
    parameters = [_dummy_for(name, each.declaration) for each in function.parameters if each.declaration not in ["", "..."]]
    callee, arguments = _BY_HAND.get(name, "MPI_" + name), [each.argument for each in parameters]
    if name in _ON_ATTRIBUTES:
        callee, owner = _ON_ATTRIBUTES[name]
        arguments = ['"MPI_%s"' % name, "OwnerKind::k" + owner] + arguments
    has_ierror = not function.returns and name != "Pcontrol"
    return struct(
        name = name,
        dummies = [each for each in parameters if each.name] + ([_dummy("ierror", "integer", "MPI_Fint")] if has_ierror else []),
        call = "%s(%s)" % (callee, ", ".join(arguments)),
        returns = function.returns,
        has_ierror = has_ierror,
        # The standard has a second form of these, whose `baseptr` is a TYPE(C_PTR).
        has_cptr_form = "baseptr" in [each.name for each in parameters],
    )

BINDINGS = [
    _binding(each)
    for each in FUNCTIONS + UNSUPPORTED
    if not each.name.endswith(("_c", "_c2f", "_f2c", "_fromint", "_toint"))
]
