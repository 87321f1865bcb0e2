"""Describes the functions of the chapter on one-sided communication."""

load(":notation.bzl", "functions")

visibility("//pcomm/mpi/...")

ONE_SIDED = functions([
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
