"""Describes the functions that return MPI_ERR_UNSUPPORTED_OPERATION. docs/mpi.md lists them by chapter.

They exist so that programs which only mention them compile and load.
"""

load(":notation.bzl", "functions")

visibility("//pcomm/mpi/...")

_ONE_SIDED = functions([
    "Accumulate(const void* origin_addr, large origin_count, MPI_Datatype origin_datatype, int target_rank, " +
    "MPI_Aint target_disp, large target_count, MPI_Datatype target_datatype, MPI_Op op, MPI_Win win)",
    "Compare_and_swap(const void* origin_addr, const void* compare_addr, void* result_addr, " +
    "MPI_Datatype datatype, int target_rank, MPI_Aint target_disp, MPI_Win win)",
    "Fetch_and_op(const void* origin_addr, void* result_addr, MPI_Datatype datatype, int target_rank, " +
    "MPI_Aint target_disp, MPI_Op op, MPI_Win win)",
    "Get(void* origin_addr, large origin_count, MPI_Datatype origin_datatype, int target_rank, " +
    "MPI_Aint target_disp, large target_count, MPI_Datatype target_datatype, MPI_Win win)",
    "Get_accumulate(const void* origin_addr, large origin_count, MPI_Datatype origin_datatype, void* result_addr, " +
    "large result_count, MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp, large target_count, " +
    "MPI_Datatype target_datatype, MPI_Op op, MPI_Win win)",
    "Put(const void* origin_addr, large origin_count, MPI_Datatype origin_datatype, int target_rank, " +
    "MPI_Aint target_disp, large target_count, MPI_Datatype target_datatype, MPI_Win win)",
    "Raccumulate(const void* origin_addr, large origin_count, MPI_Datatype origin_datatype, int target_rank, " +
    "MPI_Aint target_disp, large target_count, MPI_Datatype target_datatype, MPI_Op op, MPI_Win win, " +
    "MPI_Request* request)",
    "Rget(void* origin_addr, large origin_count, MPI_Datatype origin_datatype, int target_rank, " +
    "MPI_Aint target_disp, large target_count, MPI_Datatype target_datatype, MPI_Win win, MPI_Request* request)",
    "Rget_accumulate(const void* origin_addr, large origin_count, MPI_Datatype origin_datatype, " +
    "void* result_addr, large result_count, MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp, " +
    "large target_count, MPI_Datatype target_datatype, MPI_Op op, MPI_Win win, MPI_Request* request)",
    "Rput(const void* origin_addr, large origin_count, MPI_Datatype origin_datatype, int target_rank, " +
    "MPI_Aint target_disp, large target_count, MPI_Datatype target_datatype, MPI_Win win, MPI_Request* request)",
    "Win_allocate(MPI_Aint size, displacement disp_unit, MPI_Info info, Comm comm, void* baseptr, MPI_Win* win)",
    "Win_allocate_shared(MPI_Aint size, displacement disp_unit, MPI_Info info, Comm comm, void* baseptr, " +
    "MPI_Win* win)",
    "Win_attach(MPI_Win win, void* base, MPI_Aint size)",
    "Win_call_errhandler(MPI_Win win, int errorcode)",
    "Win_complete(MPI_Win win)",
    "Win_create(void* base, MPI_Aint size, displacement disp_unit, MPI_Info info, Comm comm, MPI_Win* win)",
    "Win_create_dynamic(MPI_Info info, Comm comm, MPI_Win* win)",
    "Win_create_errhandler(MPI_Win_errhandler_function* win_errhandler_fn, MPI_Errhandler* errhandler)",
    "Win_create_keyval(MPI_Win_copy_attr_function* win_copy_attr_fn, " +
    "MPI_Win_delete_attr_function* win_delete_attr_fn, int* win_keyval, void* extra_state)",
    "Win_delete_attr(MPI_Win win, int win_keyval)",
    "Win_detach(MPI_Win win, const void* base)",
    "Win_fence(int assertion, MPI_Win win)",
    "Win_flush(int rank, MPI_Win win)",
    "Win_flush_all(MPI_Win win)",
    "Win_flush_local(int rank, MPI_Win win)",
    "Win_flush_local_all(MPI_Win win)",
    "Win_free(MPI_Win* win)",
    "Win_free_keyval(int* win_keyval)",
    "Win_get_attr(MPI_Win win, int win_keyval, void* attribute_val, int* flag)",
    "Win_get_errhandler(MPI_Win win, MPI_Errhandler* errhandler)",
    "Win_get_group(MPI_Win win, MPI_Group* group)",
    "Win_get_info(MPI_Win win, MPI_Info* info_used)",
    "Win_get_name(MPI_Win win, char* win_name, int* resultlen)",
    "Win_lock(int lock_type, int rank, int assertion, MPI_Win win)",
    "Win_lock_all(int assertion, MPI_Win win)",
    "Win_post(MPI_Group group, int assertion, MPI_Win win)",
    "Win_set_attr(MPI_Win win, int win_keyval, void* attribute_val)",
    "Win_set_errhandler(MPI_Win win, MPI_Errhandler errhandler)",
    "Win_set_info(MPI_Win win, MPI_Info info)",
    "Win_set_name(MPI_Win win, const char* win_name)",
    "Win_shared_query(MPI_Win win, int rank, MPI_Aint* size, displacement* disp_unit, void* baseptr)",
    "Win_start(MPI_Group group, int assertion, MPI_Win win)",
    "Win_sync(MPI_Win win)",
    "Win_test(MPI_Win win, int* flag)",
    "Win_unlock(int rank, MPI_Win win)",
    "Win_unlock_all(MPI_Win win)",
    "Win_wait(MPI_Win win)",
], refusal = "pcomm has no windows yet")

_FILES = functions([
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

_PROCESSES = functions([
    "Close_port(const char* port_name)",
    "Comm_accept(const char* port_name, MPI_Info info, int root, Comm comm, MPI_Comm* newcomm)",
    "Comm_connect(const char* port_name, MPI_Info info, int root, Comm comm, MPI_Comm* newcomm)",
    "Comm_join(int fd, MPI_Comm* intercomm)",
    "Comm_spawn(const char* command, char*[] argv, int maxprocs, MPI_Info info, int root, Comm comm, " +
    "MPI_Comm* intercomm, int[] errcodes)",
    "Comm_spawn_multiple(int count, char*[] commands, char**[] argv, const int[] maxprocs, const MPI_Info[] info, " +
    "int root, Comm comm, MPI_Comm* intercomm, int[] errcodes)",
    "Lookup_name(const char* service_name, MPI_Info info, char* port_name)",
    "Open_port(MPI_Info info, char* port_name)",
    "Publish_name(const char* service_name, MPI_Info info, const char* port_name)",
    "Unpublish_name(const char* service_name, MPI_Info info, const char* port_name)",
], refusal = "pcomm neither spawns processes nor connects jobs")

_SESSIONS = functions([
    "Comm_create_from_group(MPI_Group group, const char* stringtag, MPI_Info info, MPI_Errhandler errhandler, " +
    "MPI_Comm* newcomm)",
    "Group_from_session_pset(MPI_Session session, const char* pset_name, MPI_Group* newgroup)",
    "Intercomm_create_from_groups(MPI_Group local_group, int local_leader, MPI_Group remote_group, " +
    "int remote_leader, const char* stringtag, MPI_Info info, MPI_Errhandler errhandler, MPI_Comm* newintercomm)",
    "Session_attach_buffer(MPI_Session session, void* buffer, large size)",
    "Session_call_errhandler(MPI_Session session, int errorcode)",
    "Session_create_errhandler(MPI_Session_errhandler_function* session_errhandler_fn, " +
    "MPI_Errhandler* errhandler)",
    "Session_detach_buffer(MPI_Session session, void* buffer_addr, large* size)",
    "Session_finalize(MPI_Session* session)",
    "Session_flush_buffer(MPI_Session session)",
    "Session_get_errhandler(MPI_Session session, MPI_Errhandler* errhandler)",
    "Session_get_info(MPI_Session session, MPI_Info* info_used)",
    "Session_get_nth_pset(MPI_Session session, MPI_Info info, int n, int* pset_len, char* pset_name)",
    "Session_get_num_psets(MPI_Session session, MPI_Info info, int* npset_names)",
    "Session_get_pset_info(MPI_Session session, const char* pset_name, MPI_Info* info)",
    "Session_iflush_buffer(MPI_Session session, MPI_Request* request)",
    "Session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session* session)",
    "Session_set_errhandler(MPI_Session session, MPI_Errhandler errhandler)",
], refusal = "pcomm has no sessions; call MPI_Init", anytime = True)

_PARTITIONED = functions([
    "Parrived(MPI_Request request, int partition, int* flag)",
    "Pready(int partition, MPI_Request request)",
    "Pready_list(int length, const int[] partitions, MPI_Request request)",
    "Pready_range(int partition_low, int partition_high, MPI_Request request)",
    "Psend_init(const void* buf, int partitions, MPI_Count count, MPI_Datatype datatype, int dest, int tag, " +
    "Comm comm, MPI_Info info, MPI_Request* request)",
    "Precv_init(void* buf, int partitions, MPI_Count count, MPI_Datatype datatype, int source, int tag, " +
    "Comm comm, MPI_Info info, MPI_Request* request)",
], refusal = "pcomm has no partitioned messages")

_REPRESENTATIONS = functions([
    "Register_datarep(const char* datarep, MPI_Datarep_conversion_function* read_conversion_fn, " +
    "MPI_Datarep_conversion_function* write_conversion_fn, MPI_Datarep_extent_function* dtype_file_extent_fn, " +
    "void* extra_state)",
    "Register_datarep_c(const char* datarep, MPI_Datarep_conversion_function_c* read_conversion_fn, " +
    "MPI_Datarep_conversion_function_c* write_conversion_fn, MPI_Datarep_extent_function* dtype_file_extent_fn, " +
    "void* extra_state)",
], refusal = "pcomm takes no data representation from the program")

UNSUPPORTED = _ONE_SIDED + _FILES + _PROCESSES + _SESSIONS + _PARTITIONED + _REPRESENTATIONS
