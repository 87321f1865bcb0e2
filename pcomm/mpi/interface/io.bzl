"""Describes the functions of the chapter on files."""

load(":notation.bzl", "function", "functions", "served_by")

visibility("//pcomm/mpi/...")

# The calls that take a plain MPI_File accept MPI_FILE_NULL. MPI_File_open takes a plain MPI_Comm, since the
# communicator does not handle its errors.
_MANIPULATION = functions([
    "File_call_errhandler(MPI_File fh, int errorcode)",
    "File_close(MPI_File& fh)",
    "File_delete(string filename, -Hints info)",
    "File_get_amode(File fh, int& amode)",
    "File_get_atomicity(File fh, int& flag)",
    "File_get_byte_offset(File fh, MPI_Offset offset, MPI_Offset& disp)",
    "File_get_errhandler(MPI_File file, MPI_Errhandler& errhandler)",
    "File_get_group(File fh, MPI_Group& group)",
    "File_get_info(File fh, MPI_Info& info_used)",
    "File_get_position(File fh, MPI_Offset& offset)",
    "File_get_position_shared(File fh, MPI_Offset& offset)",
    "File_get_size(File fh, MPI_Offset& size)",
    "File_get_type_extent(File fh, Datatype datatype, bytes& extent)",
    "File_get_view(File fh, MPI_Offset& disp, MPI_Datatype& etype, MPI_Datatype& filetype, char* datarep)",
    "File_open(MPI_Comm comm, string filename, int amode, Hints info, MPI_File& fh)",
    "File_preallocate(File fh, MPI_Offset size)",
    "File_seek(File fh, MPI_Offset offset, int whence)",
    "File_seek_shared(File fh, MPI_Offset offset, int whence)",
    "File_set_atomicity(File fh, int flag)",
    "File_set_errhandler(MPI_File file, Errhandler errhandler)",
    "File_set_info(File fh, Hints info)",
    "File_set_size(File fh, MPI_Offset size)",
    "File_set_view(File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype, string datarep, Hints info)",
    "File_sync(File fh)",
]) + served_by({
    "File_create_errhandler(MPI_File_errhandler_function* file_errhandler_fn, MPI_Errhandler& errhandler)": "CreateErrhandler<File>",
})

def _data_access(verb, suffix, pointer, is_collective):
    """Describes a routine that reads or writes, with its immediate and its split form if it has those."""
    name = verb + suffix

    # The three arguments make up the list that initializes an io::Routine.
    routine = "={io::Direction::k%s, =io::Pointer::k%s, =%s}" % (verb.capitalize(), pointer, "true" if is_collective else "false")
    buffer = "const void* buf" if verb == "write" else "void* buf"
    offset = "MPI_Offset offset" if pointer == "None" else "=0"
    start = "File fh, %s, %s, %s, large count, MPI_Datatype datatype" % (routine, offset, buffer)
    forms = function("File_%s(%s, MPI_Status* status)" % (name, start), calls = "FileAccess")
    if suffix != "_ordered":
        forms += function("File_i%s(%s, MPI_Request& request)" % (name, start), calls = "FileStartAccess")
    if is_collective:
        forms += served_by({
            "File_%s_begin(%s)" % (name, start): "FileBeginAccess",
            "File_%s_end(File fh, %s, -%s, MPI_Status* status)" % (name, routine, buffer): "FileEndAccess",
        })
    return forms

IO = _MANIPULATION + [
    each
    for verb in ["read", "write"]
    for suffix, pointer, is_collective in [
        ("", "Individual", False),
        ("_all", "Individual", True),
        ("_at", "None", False),
        ("_at_all", "None", True),
        ("_ordered", "Shared", True),
        ("_shared", "Shared", False),
    ]
    for each in _data_access(verb, suffix, pointer, is_collective)
]
