"""The notation in which functions.bzl describes a function.

A function's parameters are written as in C, with these additions. The wrapper checks what they promise,
and then calls the C++ function of the same name in CamelCase.

  Comm comm      A handle, which the C++ function gets as an object. So too for the other OBJECTS.
  Hints info     An MPI_Info that may be null, which it gets as a pointer.
  int& rank      A pointer that must not be null, which it gets as a reference.
  int[] ranks    An array.
  string name    A text that must not be null.
  length n       An int that must not be negative.
  large count    An int, but an MPI_Count in the function's _c form. So too for the other WIDE types.
  =expression    An argument for the C++ function alone. `=is_large` says whether this is the _c form.
  -parameter     A parameter that is checked, but not passed on.
"""

visibility("//pcomm/mpi/...")

OBJECTS = ["Comm", "Datatype", "Errhandler", "File", "Group", "Info", "Op", "Win"]

# A function that has any of these also has a _c form, with the second type.
WIDE = {
    "bytes": ("MPI_Aint", "MPI_Count"),
    "displacement": ("int", "MPI_Aint"),
    "large": ("int", "MPI_Count"),
}

def _parameter(text, is_large):
    """Returns the parameter's C declaration, its check and its C++ argument. Each may be empty."""
    if text.startswith("="):
        argument = text[1:].replace("is_large", "true" if is_large else "false")
        return struct(declaration = "", check = "", argument = argument)
    if text == "...":
        return struct(declaration = text, check = "", argument = "")
    kind, _, name = text.removeprefix("-").rpartition(" ")
    for wide, types in WIDE.items():
        kind = kind.replace(wide, types[1 if is_large else 0])
    declaration, check, argument = "%s %s" % (kind, name), "", name
    if kind in OBJECTS:
        declaration, argument = "MPI_" + declaration, "*found_" + name
        check = '[[maybe_unused]] auto* const found_%s = call.Find<%s>(%s, "%s");' % (name, kind, name, name)
    elif kind == "Hints":
        declaration, argument = "MPI_Info " + name, "found_" + name
        check = "[[maybe_unused]] auto* const found_%s = call.FindHints(%s);" % (name, name)
    elif kind.endswith("&"):
        declaration, argument = "%s* %s" % (kind[:-1], name), "*" + name
        check = 'call.NeedPointer(%s, "%s");' % (name, name)
    elif kind.endswith("[]"):
        declaration = "%s %s[]" % (kind[:-2], name)
    elif kind == "ranges":
        declaration = "int %s[][3]" % name
    elif kind == "string":
        declaration, check = "const char* " + name, 'call.NeedPointer(%s, "%s");' % (name, name)
    elif kind == "length":
        declaration, check = "int " + name, 'call.NeedLength(%s, "%s");' % (name, name)
    return struct(declaration = declaration, check = check, argument = "" if text.startswith("-") else argument)

def function(signature, calls = None, returns = None, anytime = False, refusal = None, prefix = "MPI"):
    """Describes a function, and its _c form if it has one.

    Args:
      signature: Its name without the prefix, and its parameters in brackets.
      calls: The C++ function, if that is named otherwise.
      returns: The type that it returns in place of an error code. Such a function checks nothing.
      anytime: Whether it may be called before MPI_Init and after MPI_Finalize.
      refusal: If it is not implemented, the reason.
      prefix: What its name begins with, which is MPIX for an extension.

    Returns:
      A list of descriptions.
    """
    name, _, rest = signature.partition("(")
    texts = [text.strip() for text in rest.removesuffix(")").split(",") if text.strip()]
    kinds = [word.strip("-&*[]") for text in texts for word in text.split(" ")[:-1]]
    has_large_form = any([kind in WIDE for kind in kinds])
    return [
        struct(
            name = name + ("_c" if is_large else ""),
            parameters = [_parameter(text, is_large) for text in texts],
            calls = calls or "".join([word.capitalize() for word in name.split("_")]),
            returns = returns,
            anytime = anytime,
            refusal = refusal,
            prefix = prefix,
        )
        for is_large in ([False, True] if has_large_form else [False])
    ]

def functions(signatures, **options):
    """Describes several functions, to which the same options of `function` apply."""
    return [each for signature in signatures for each in function(signature, **options)]

def served_by(calls_by_signature):
    """Describes several functions, each with the name of its C++ function."""
    return [each for signature, calls in calls_by_signature.items() for each in function(signature, calls = calls)]

def in_three_forms(signature, calls = None, init_takes_info = True):
    """Describes a blocking function, its immediate form and its persistent one. The C++ function gets a Form.

    Args:
      signature: That of the blocking function.
      calls: As for `function`.
      init_takes_info: Whether the persistent form has an MPI_Info.

    Returns:
      A list of descriptions.
    """
    name, _, parameters = signature.removesuffix(")").partition("(")
    info = "-Hints info, " if init_takes_info else ""
    return functions(
        [
            "%s(%s, =Form::Blocking())" % (name, parameters),
            "I%s(%s, -MPI_Request& request, =Form::Immediate(*request))" % (name.lower(), parameters),
            "%s_init(%s, %s-MPI_Request& request, =Form::Persistent(*request))" % (name, parameters, info),
        ],
        calls = calls or function(signature)[0].calls,
    )
