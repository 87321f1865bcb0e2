"""Describes the functions of the chapter on files."""

load(":notation.bzl", "functions")

visibility("//pcomm/mpi/...")

IO = functions([
    "File_call_errhandler(MPI_File fh, int errorcode)",
    "File_close(MPI_File* fh)",
    "File_create_errhandler(MPI_File_errhandler_function* file_errhandler_fn, MPI_Errhandler* errhandler)",
    "File_delete(const char* filename, MPI_Info info)",
    "File_get_amode(MPI_File fh, int* amode)",
    "File_get_atomicity(MPI_File fh, int* flag)",
    "File_get_byte_offset(MPI_File fh, MPI_Offset offset, MPI_Offset* disp)",
    "File_get_errhandler(MPI_File file, MPI_Errhandler* errhandler)",
    "File_get_group(MPI_File fh, MPI_Group* group)",
    "File_get_info(MPI_File fh, MPI_Info* info_used)",
    "File_get_position(MPI_File fh, MPI_Offset* offset)",
    "File_get_position_shared(MPI_File fh, MPI_Offset* offset)",
    "File_get_size(MPI_File fh, MPI_Offset* size)",
    "File_get_type_extent(MPI_File fh, MPI_Datatype datatype, bytes* extent)",
    "File_get_view(MPI_File fh, MPI_Offset* disp, MPI_Datatype* etype, MPI_Datatype* filetype, char* datarep)",
    "File_iread(MPI_File fh, void* buf, large count, MPI_Datatype datatype, MPI_Request* request)",
    "File_iread_all(MPI_File fh, void* buf, large count, MPI_Datatype datatype, MPI_Request* request)",
    "File_iread_at(MPI_File fh, MPI_Offset offset, void* buf, large count, MPI_Datatype datatype, " +
    "MPI_Request* request)",
    "File_iread_at_all(MPI_File fh, MPI_Offset offset, void* buf, large count, MPI_Datatype datatype, " +
    "MPI_Request* request)",
    "File_iread_shared(MPI_File fh, void* buf, large count, MPI_Datatype datatype, MPI_Request* request)",
    "File_iwrite(MPI_File fh, const void* buf, large count, MPI_Datatype datatype, MPI_Request* request)",
    "File_iwrite_all(MPI_File fh, const void* buf, large count, MPI_Datatype datatype, MPI_Request* request)",
    "File_iwrite_at(MPI_File fh, MPI_Offset offset, const void* buf, large count, MPI_Datatype datatype, " +
    "MPI_Request* request)",
    "File_iwrite_at_all(MPI_File fh, MPI_Offset offset, const void* buf, large count, MPI_Datatype datatype, " +
    "MPI_Request* request)",
    "File_iwrite_shared(MPI_File fh, const void* buf, large count, MPI_Datatype datatype, MPI_Request* request)",
    "File_open(Comm comm, const char* filename, int amode, MPI_Info info, MPI_File* fh)",
    "File_preallocate(MPI_File fh, MPI_Offset size)",
    "File_read(MPI_File fh, void* buf, large count, MPI_Datatype datatype, MPI_Status* status)",
    "File_read_all(MPI_File fh, void* buf, large count, MPI_Datatype datatype, MPI_Status* status)",
    "File_read_all_begin(MPI_File fh, void* buf, large count, MPI_Datatype datatype)",
    "File_read_all_end(MPI_File fh, void* buf, MPI_Status* status)",
    "File_read_at(MPI_File fh, MPI_Offset offset, void* buf, large count, MPI_Datatype datatype, " +
    "MPI_Status* status)",
    "File_read_at_all(MPI_File fh, MPI_Offset offset, void* buf, large count, MPI_Datatype datatype, " +
    "MPI_Status* status)",
    "File_read_at_all_begin(MPI_File fh, MPI_Offset offset, void* buf, large count, MPI_Datatype datatype)",
    "File_read_at_all_end(MPI_File fh, void* buf, MPI_Status* status)",
    "File_read_ordered(MPI_File fh, void* buf, large count, MPI_Datatype datatype, MPI_Status* status)",
    "File_read_ordered_begin(MPI_File fh, void* buf, large count, MPI_Datatype datatype)",
    "File_read_ordered_end(MPI_File fh, void* buf, MPI_Status* status)",
    "File_read_shared(MPI_File fh, void* buf, large count, MPI_Datatype datatype, MPI_Status* status)",
    "File_seek(MPI_File fh, MPI_Offset offset, int whence)",
    "File_seek_shared(MPI_File fh, MPI_Offset offset, int whence)",
    "File_set_atomicity(MPI_File fh, int flag)",
    "File_set_errhandler(MPI_File file, MPI_Errhandler errhandler)",
    "File_set_info(MPI_File fh, MPI_Info info)",
    "File_set_size(MPI_File fh, MPI_Offset size)",
    "File_set_view(MPI_File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype, const char* datarep, " +
    "MPI_Info info)",
    "File_sync(MPI_File fh)",
    "File_write(MPI_File fh, const void* buf, large count, MPI_Datatype datatype, MPI_Status* status)",
    "File_write_all(MPI_File fh, const void* buf, large count, MPI_Datatype datatype, MPI_Status* status)",
    "File_write_all_begin(MPI_File fh, const void* buf, large count, MPI_Datatype datatype)",
    "File_write_all_end(MPI_File fh, const void* buf, MPI_Status* status)",
    "File_write_at(MPI_File fh, MPI_Offset offset, const void* buf, large count, MPI_Datatype datatype, " +
    "MPI_Status* status)",
    "File_write_at_all(MPI_File fh, MPI_Offset offset, const void* buf, large count, MPI_Datatype datatype, " +
    "MPI_Status* status)",
    "File_write_at_all_begin(MPI_File fh, MPI_Offset offset, const void* buf, large count, MPI_Datatype datatype)",
    "File_write_at_all_end(MPI_File fh, const void* buf, MPI_Status* status)",
    "File_write_ordered(MPI_File fh, const void* buf, large count, MPI_Datatype datatype, MPI_Status* status)",
    "File_write_ordered_begin(MPI_File fh, const void* buf, large count, MPI_Datatype datatype)",
    "File_write_ordered_end(MPI_File fh, const void* buf, MPI_Status* status)",
    "File_write_shared(MPI_File fh, const void* buf, large count, MPI_Datatype datatype, MPI_Status* status)",
], refusal = "pcomm has no MPI-IO yet")
