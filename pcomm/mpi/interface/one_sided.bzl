"""Describes the functions of the chapter on one-sided communication."""

load(":notation.bzl", "function", "functions", "served_by")

visibility("//pcomm/mpi/...")

_ORIGIN = "void* origin_addr, large origin_count, MPI_Datatype origin_datatype"
_RESULT = "void* result_addr, large result_count, MPI_Datatype result_datatype"
_TARGET = "int target_rank, MPI_Aint target_disp, large target_count, MPI_Datatype target_datatype"
_ALLOCATION = "MPI_Aint size, displacement disp_unit, Hints info, Comm comm, void* baseptr, MPI_Win& win"

def _with_request_form(name, parameters):
    plain = function("%s(%s)" % (name, parameters))
    return plain + function("R%s(%s, -MPI_Request& request, =request)" % (name.lower(), parameters), calls = plain[0].calls)

_ACCESSES = (
    _with_request_form("Put", "const %s, %s, Win win" % (_ORIGIN, _TARGET)) +
    _with_request_form("Get", "%s, %s, Win win" % (_ORIGIN, _TARGET)) +
    _with_request_form("Accumulate", "const %s, %s, Op op, Win win" % (_ORIGIN, _TARGET)) +
    _with_request_form("Get_accumulate", "const %s, %s, %s, Op op, Win win" % (_ORIGIN, _RESULT, _TARGET))
) + functions([
    "Fetch_and_op(const void* origin_addr, void* result_addr, Datatype datatype, int target_rank, " +
    "MPI_Aint target_disp, Op op, Win win)",
    "Compare_and_swap(const void* origin_addr, const void* compare_addr, void* result_addr, Datatype datatype, " +
    "int target_rank, MPI_Aint target_disp, Win win)",
])

_WINDOWS = functions([
    "Win_create(void* base, MPI_Aint size, displacement disp_unit, Hints info, Comm comm, MPI_Win& win)",
    "Win_create_dynamic(Hints info, Comm comm, MPI_Win& win)",
    "Win_allocate(%s)" % _ALLOCATION,
    "Win_free(MPI_Win& win)",
    "Win_attach(Win win, void* base, MPI_Aint size)",
    "Win_detach(Win win, const void* base)",
    "Win_shared_query(Win win, int rank, MPI_Aint& size, displacement& disp_unit, void* baseptr)",
    "Win_get_attr(Win win, int keyval, void* attribute_val, int& flag)",
    "Win_get_group(Win win, MPI_Group& group)",
    "Win_set_info(Win win, Hints info)",
    "Win_get_info(Win win, MPI_Info& info_used)",
]) + served_by({
    "Win_allocate_shared(%s, =MPI_WIN_FLAVOR_SHARED)" % _ALLOCATION: "WinAllocate",
    "Win_create_keyval(MPI_Win_copy_attr_function* copy_fn, MPI_Win_delete_attr_function* delete_fn, " +
    "int& keyval, void* extra_state)": "CreateKeyval<Win>",
    "Win_free_keyval(int& keyval)": "FreeKeyval<Win>",
    "Win_set_attr(Win win, int keyval, void* attribute_val)": "SetAttr<Win>",
    "Win_delete_attr(Win win, int keyval)": "DeleteAttr<Win>",
    "Win_set_name(Win win, string name)": "SetName<Win>",
    "Win_get_name(MPI_Win win, char* name, int& resultlen)": "GetName<Win>",
    "Win_create_errhandler(MPI_Win_errhandler_function* function, MPI_Errhandler& errhandler)": "CreateErrhandler<Win>",
    "Win_set_errhandler(Win win, Errhandler errhandler)": "SetErrhandler",
    "Win_get_errhandler(Win win, MPI_Errhandler& errhandler)": "GetErrhandler",
    "Win_call_errhandler(Win win, int errorcode)": "CallErrhandler",
})

_EPOCHS = functions([
    "Win_fence(int assertion, Win win)",
    "Win_post(Group group, int assertion, Win win)",
    "Win_start(Group group, int assertion, Win win)",
    "Win_complete(Win win)",
    "Win_wait(Win win)",
    "Win_test(Win win, int& flag)",
    "Win_lock(int lock_type, int rank, int assertion, Win win)",
    "Win_unlock(int rank, Win win)",
    "Win_lock_all(int assertion, Win win)",
    "Win_unlock_all(Win win)",
    "Win_flush(int rank, Win win)",
    "Win_flush_all(Win win)",
    "Win_flush_local(int rank, Win win)",
    "Win_flush_local_all(Win win)",
    "Win_sync(Win win)",
])

ONE_SIDED = _WINDOWS + _ACCESSES + _EPOCHS
