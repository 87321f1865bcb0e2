"""Describes the tools interface, MPI_T_*, which C alone has.

Each function returns MPI_ERR_UNSUPPORTED_OPERATION. As the standard says, none calls an error handler.
"""

load(":notation.bzl", "functions")

visibility("//pcomm/mpi/...")

def _counting(prefix, names, firsts):
    """Returns constants whose values count up, in each ABI from its own first one."""
    return {prefix + name: (firsts[0] + i, firsts[1] + i) for i, name in enumerate(names.split(" "))}

# These have the form of those in constants.bzl.
TOOL_CONSTANTS = {
    "int": {
        "T_ERR_CANNOT_INIT": (61, 1001),
        "T_ERR_NOT_ACCESSIBLE": (79, 1002),
        "T_ERR_NOT_INITIALIZED": (60, 1003),
        "T_ERR_NOT_SUPPORTED": (78, 1004),
        "T_ERR_MEMORY": (59, 1005),
        "T_ERR_INVALID": (74, 1006),
        "T_ERR_INVALID_INDEX": (62, 1007),
        "T_ERR_INVALID_ITEM": (63, 1008),
        "T_ERR_INVALID_SESSION": (67, 1009),
        "T_ERR_INVALID_HANDLE": (64, 1010),
        "T_ERR_INVALID_NAME": (73, 1011),
        "T_ERR_OUT_OF_HANDLES": (65, 1012),
        "T_ERR_OUT_OF_SESSIONS": (66, 1013),
        "T_ERR_CVAR_SET_NOT_NOW": (68, 1014),
        "T_ERR_CVAR_SET_NEVER": (69, 1015),
        "T_ERR_PVAR_NO_WRITE": (71, 1016),
        "T_ERR_PVAR_NO_STARTSTOP": (70, 1017),
        "T_ERR_PVAR_NO_ATOMIC": (72, 1018),
        "T_VERBOSITY_USER_BASIC": (221, 9),
        "T_VERBOSITY_USER_DETAIL": (222, 10),
        "T_VERBOSITY_USER_ALL": (223, 12),
        "T_VERBOSITY_TUNER_BASIC": (224, 17),
        "T_VERBOSITY_TUNER_DETAIL": (225, 18),
        "T_VERBOSITY_TUNER_ALL": (226, 20),
        "T_VERBOSITY_MPIDEV_BASIC": (227, 33),
        "T_VERBOSITY_MPIDEV_DETAIL": (228, 34),
        "T_VERBOSITY_MPIDEV_ALL": (229, 36),
    } | _counting(
        "T_BIND_",
        "NO_OBJECT MPI_COMM MPI_DATATYPE MPI_ERRHANDLER MPI_FILE MPI_GROUP MPI_OP MPI_REQUEST " +
        "MPI_WIN MPI_MESSAGE MPI_INFO MPI_SESSION",
        (9700, 1),
    ) | _counting(
        "T_SCOPE_",
        "CONSTANT READONLY LOCAL GROUP GROUP_EQ ALL ALL_EQ",
        (60438, 1),
    ) | _counting(
        "T_PVAR_CLASS_",
        "STATE LEVEL SIZE PERCENTAGE HIGHWATERMARK LOWWATERMARK COUNTER AGGREGATE TIMER GENERIC",
        (240, 1),
    ),
    "MPI_T_cb_safety": {
        "T_CB_REQUIRE_NONE": (0, 0),
        "T_CB_REQUIRE_MPI_RESTRICTED": (1, 3),
        "T_CB_REQUIRE_THREAD_SAFE": (2, 15),
        "T_CB_REQUIRE_ASYNC_SIGNAL_SAFE": (3, 63),
    },
    "MPI_T_cvar_handle": {"T_CVAR_HANDLE_NULL": (0, 0)},
    "MPI_T_enum": {"T_ENUM_NULL": (0, 0)},
    "MPI_T_pvar_handle": {"T_PVAR_ALL_HANDLES": (None, 1), "T_PVAR_HANDLE_NULL": (0, 0)},
    "MPI_T_pvar_session": {"T_PVAR_SESSION_NULL": (0, 0)},
    "MPI_T_source_order": {"T_SOURCE_ORDERED": (0, 1), "T_SOURCE_UNORDERED": (1, 2)},
}

_TEXTS = "char* name, int* name_len, char* desc, int* desc_len"
_VARIABLE = "MPI_Datatype* datatype, MPI_T_enum* enumtype, char* desc, int* desc_len, int* bind"
_PVAR = "MPI_T_pvar_session session, MPI_T_pvar_handle handle"
_REGISTRATION = "MPI_T_event_registration registration"

TOOLS = functions([
    "T_init_thread(int required, int* provided)",
    "T_finalize()",
    "T_enum_get_info(MPI_T_enum enumtype, int* num, char* name, int* name_len)",
    "T_enum_get_item(MPI_T_enum enumtype, int index, int* value, char* name, int* name_len)",
    "T_cvar_get_info(int index, char* name, int* name_len, int* verbosity, %s, int* scope)" % _VARIABLE,
    "T_cvar_handle_alloc(int index, void* object, MPI_T_cvar_handle* handle, int* count)",
    "T_cvar_handle_free(MPI_T_cvar_handle* handle)",
    "T_cvar_read(MPI_T_cvar_handle handle, void* buf)",
    "T_cvar_write(MPI_T_cvar_handle handle, const void* buf)",
    "T_pvar_get_index(const char* name, int var_class, int* index)",
    "T_pvar_get_info(int index, char* name, int* name_len, int* verbosity, int* var_class, " +
    "%s, int* readonly, int* continuous, int* atomic)" % _VARIABLE,
    "T_pvar_session_create(MPI_T_pvar_session* session)",
    "T_pvar_session_free(MPI_T_pvar_session* session)",
    "T_pvar_handle_alloc(MPI_T_pvar_session session, int index, void* object, MPI_T_pvar_handle* handle, int* count)",
    "T_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle* handle)",
    "T_pvar_start(%s)" % _PVAR,
    "T_pvar_stop(%s)" % _PVAR,
    "T_pvar_reset(%s)" % _PVAR,
    "T_pvar_read(%s, void* buf)" % _PVAR,
    "T_pvar_readreset(%s, void* buf)" % _PVAR,
    "T_pvar_write(%s, const void* buf)" % _PVAR,
    "T_source_get_info(int index, %s, MPI_T_source_order* ordering, " % _TEXTS +
    "MPI_Count* ticks_per_second, MPI_Count* max_ticks, MPI_Info* info)",
    "T_source_get_timestamp(int index, MPI_Count* timestamp)",
    "T_event_get_info(int index, char* name, int* name_len, int* verbosity, MPI_Datatype[] datatypes, " +
    "MPI_Aint[] displacements, int* num_elements, MPI_T_enum* enumtype, MPI_Info* info, char* desc, " +
    "int* desc_len, int* bind)",
    "T_event_handle_alloc(int index, void* object, MPI_Info info, MPI_T_event_registration* registration)",
    "T_event_handle_free(%s, void* user_data, MPI_T_event_free_cb_function* callback)" % _REGISTRATION,
    "T_event_handle_get_info(%s, MPI_Info* info_used)" % _REGISTRATION,
    "T_event_handle_set_info(%s, MPI_Info info)" % _REGISTRATION,
    "T_event_register_callback(%s, MPI_T_cb_safety safety, MPI_Info info, " % _REGISTRATION +
    "void* user_data, MPI_T_event_cb_function* callback)",
    "T_event_callback_get_info(%s, MPI_T_cb_safety safety, MPI_Info* info_used)" % _REGISTRATION,
    "T_event_callback_set_info(%s, MPI_T_cb_safety safety, MPI_Info info)" % _REGISTRATION,
    "T_event_set_dropped_handler(%s, MPI_T_event_dropped_cb_function* callback)" % _REGISTRATION,
    "T_event_read(MPI_T_event_instance event, int element_index, void* buffer)",
    "T_event_copy(MPI_T_event_instance event, void* buffer)",
    "T_event_get_source(MPI_T_event_instance event, int* source_index)",
    "T_event_get_timestamp(MPI_T_event_instance event, MPI_Count* timestamp)",
    "T_category_changed(int* update_number)",
    "T_category_get_info(int index, %s, int* num_cvars, int* num_pvars, int* num_categories)" % _TEXTS,
    "T_category_get_num_events(int index, int* num_events)",
] + [
    "T_category_get_%s(int index, int len, int[] indices)" % kind
    for kind in ["categories", "cvars", "events", "pvars"]
] + [
    "T_%s_get_num(int* num)" % kind
    for kind in ["category", "cvar", "event", "pvar", "source"]
] + [
    "T_%s_get_index(const char* name, int* index)" % kind
    for kind in ["category", "cvar", "event"]
], calls = "RefuseTool", returns = "int")
