"""Describes the functions that return MPI_ERR_UNSUPPORTED_OPERATION. docs/mpi.md lists them by chapter.

They exist so that programs which only mention them compile and load.
"""

load(":notation.bzl", "functions")

visibility("//pcomm/mpi/...")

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

UNSUPPORTED = _PROCESSES + _SESSIONS + _PARTITIONED + _REPRESENTATIONS
