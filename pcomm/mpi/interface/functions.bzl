"""Describes each function of the MPI interface once, in the order of the standard's chapters.

notation.bzl explains the notation.
"""

load(":io.bzl", "IO")
load(":notation.bzl", "function", "functions", "in_three_forms", "served_by")
load(":one_sided.bzl", "ONE_SIDED")

visibility("//pcomm/mpi/...")

_SEND = "const void* buf, large count, MPI_Datatype datatype, int dest, int tag, Comm comm"
_RECEIVE = "void* buf, large count, MPI_Datatype datatype, int source, int tag, Comm comm"
_SEND_AND_RECEIVE = (
    "const void* sendbuf, large sendcount, MPI_Datatype sendtype, int dest, int sendtag, " +
    "void* recvbuf, large recvcount, MPI_Datatype recvtype, int source, int recvtag, Comm comm"
)
_REPLACE = "void* buf, large count, MPI_Datatype datatype, int dest, int sendtag, int source, int recvtag, Comm comm"
_REQUESTS = "length count, MPI_Request[] requests"
_KEPT_REQUESTS = "length count, const MPI_Request[] requests"

_POINT_TO_POINT = [
    each
    for name, mode in {"Bsend": "kBuffered", "Rsend": "kStandard", "Send": "kStandard", "Ssend": "kSynchronous"}.items()
    for each in in_three_forms("%s(%s, =Mode::%s)" % (name, _SEND, mode), calls = "Send", init_takes_info = False)
] + functions([
    "Recv(%s, MPI_Status* status)" % _RECEIVE,
    "Irecv(%s, MPI_Request& request)" % _RECEIVE,
    "Recv_init(%s, MPI_Request& request)" % _RECEIVE,
    "Sendrecv(%s, MPI_Status* status)" % _SEND_AND_RECEIVE,
    "Sendrecv_replace(%s, MPI_Status* status)" % _REPLACE,
    "Probe(int source, int tag, Comm comm, MPI_Status* status)",
    "Iprobe(int source, int tag, Comm comm, int& flag, MPI_Status* status)",
    "Mprobe(int source, int tag, Comm comm, MPI_Message& message, MPI_Status* status)",
    "Improbe(int source, int tag, Comm comm, int& flag, MPI_Message& message, MPI_Status* status)",
    "Mrecv(void* buf, large count, MPI_Datatype datatype, MPI_Message& message, MPI_Status* status)",
    "Imrecv(void* buf, large count, MPI_Datatype datatype, MPI_Message& message, MPI_Request& request)",
    "Buffer_attach(void* buffer, large size)",
    "Buffer_detach(void* buffer_addr, large& size)",
    "Buffer_flush()",
    "Buffer_iflush(MPI_Request& request)",
    "Comm_attach_buffer(Comm comm, void* buffer, large size)",
    "Comm_detach_buffer(Comm comm, void* buffer_addr, large& size)",
    "Comm_flush_buffer(Comm comm)",
    "Comm_iflush_buffer(Comm comm, MPI_Request& request)",
    "Start(MPI_Request& request)",
    "Startall(%s)" % _REQUESTS,
    "Cancel(MPI_Request& request)",
    "Request_free(MPI_Request& request)",
    "Wait(MPI_Request& request, MPI_Status* status)",
    "Waitall(%s, MPI_Status* statuses)" % _REQUESTS,
    "Waitany(%s, int& index, MPI_Status* status)" % _REQUESTS,
    "Waitsome(%s, int& outcount, int[] indices, MPI_Status* statuses)" % _REQUESTS,
    "Test(MPI_Request& request, int& flag, MPI_Status* status)",
    "Testall(%s, int& flag, MPI_Status* statuses)" % _REQUESTS,
    "Testany(%s, int& index, int& flag, MPI_Status* status)" % _REQUESTS,
    "Testsome(%s, int& outcount, int[] indices, MPI_Status* statuses)" % _REQUESTS,
    "Request_get_status(MPI_Request request, int& flag, MPI_Status* status)",
    "Get_count(const MPI_Status* status, Datatype datatype, large& count)",
    "Get_elements(const MPI_Status* status, Datatype datatype, large& count)",
    "Test_cancelled(const MPI_Status* status, int& flag)",
    "Status_get_error(const MPI_Status* status, int& error)",
    "Status_get_source(const MPI_Status* status, int& source)",
    "Status_get_tag(const MPI_Status* status, int& tag)",
]) + served_by({
    "Isendrecv(%s, MPI_Request& request)" % _SEND_AND_RECEIVE: "Sendrecv",
    "Isendrecv_replace(%s, MPI_Request& request)" % _REPLACE: "SendrecvReplace",
    "Request_get_status_all(%s, int& flag, MPI_Status* statuses)" % _KEPT_REQUESTS: "Testall",
    "Request_get_status_any(%s, int& index, int& flag, MPI_Status* status)" % _KEPT_REQUESTS: "Testany",
    "Request_get_status_some(%s, int& outcount, int[] indices, MPI_Status* statuses)" % _KEPT_REQUESTS: "Testsome",
})

_DERIVED = "Datatype oldtype, MPI_Datatype& newtype, =is_large"

_DATATYPES = functions([
    "Type_contiguous(large count, %s)" % _DERIVED,
    "Type_vector(large count, large blocklength, large stride, %s)" % _DERIVED,
    "Type_create_hvector(large count, large blocklength, bytes stride, %s)" % _DERIVED,
    "Type_indexed(large count, const large[] blocklengths, const large[] displs, %s)" % _DERIVED,
    "Type_create_hindexed(large count, const large[] blocklengths, const bytes[] displs, %s)" % _DERIVED,
    "Type_create_indexed_block(large count, large blocklength, const large[] displs, %s)" % _DERIVED,
    "Type_create_hindexed_block(large count, large blocklength, const bytes[] displs, %s)" % _DERIVED,
    "Type_create_struct(large count, const large[] blocklengths, const bytes[] displs, " +
    "const MPI_Datatype[] types, MPI_Datatype& newtype, =is_large)",
    "Type_create_subarray(length ndims, const large[] sizes, const large[] subsizes, const large[] starts, " +
    "int order, %s)" % _DERIVED,
    "Type_create_darray(int size, int rank, length ndims, const large[] gsizes, const int[] distribs, " +
    "const int[] dargs, const int[] psizes, int order, %s)" % _DERIVED,
    "Type_create_resized(Datatype oldtype, bytes lb, bytes extent, MPI_Datatype& newtype, =is_large)",
    "Type_dup(Datatype oldtype, MPI_Datatype& newtype)",
    "Type_commit(MPI_Datatype& datatype)",
    "Type_free(MPI_Datatype& datatype)",
    "Type_size(Datatype datatype, large& size)",
    "Type_get_extent(Datatype datatype, bytes& lb, bytes& extent)",
    "Type_get_true_extent(Datatype datatype, bytes& true_lb, bytes& true_extent)",
    "Type_get_envelope(Datatype datatype, int& num_integers, int& num_addresses, int& num_datatypes, int& combiner)",
    "Type_get_envelope_c(Datatype datatype, MPI_Count& num_integers, MPI_Count& num_addresses, " +
    "MPI_Count& num_counts, MPI_Count& num_datatypes, int& combiner)",
    "Type_get_contents(Datatype datatype, int max_integers, int max_addresses, int max_datatypes, " +
    "int[] integers, MPI_Aint[] addresses, MPI_Datatype[] datatypes)",
    "Type_get_contents_c(Datatype datatype, MPI_Count max_integers, MPI_Count max_addresses, MPI_Count max_counts, " +
    "MPI_Count max_datatypes, int[] integers, MPI_Aint[] addresses, MPI_Count[] counts, MPI_Datatype[] datatypes)",
    "Type_get_value_index(Datatype value_type, Datatype index_type, MPI_Datatype& pair_type)",
    "Type_match_size(int typeclass, int size, MPI_Datatype& datatype)",
    "Type_create_f90_integer(int r, MPI_Datatype& newtype)",
    "Type_create_f90_real(int p, int r, MPI_Datatype& newtype)",
    "Type_create_f90_complex(int p, int r, MPI_Datatype& newtype)",
    "Get_address(const void* location, MPI_Aint& address)",
    "Pack(const void* inbuf, large incount, MPI_Datatype datatype, void* outbuf, large outsize, " +
    "large& position, -Comm comm)",
    "Unpack(const void* inbuf, large insize, large& position, void* outbuf, large outcount, " +
    "MPI_Datatype datatype, -Comm comm)",
    "Pack_size(large incount, Datatype datatype, -Comm comm, large& size)",
    "Pack_external(string datarep, const void* inbuf, large incount, Datatype datatype, void* outbuf, " +
    "bytes outsize, bytes& position)",
    "Unpack_external(string datarep, const void* inbuf, bytes insize, bytes& position, void* outbuf, " +
    "large outcount, Datatype datatype)",
    "Pack_external_size(string datarep, large incount, Datatype datatype, bytes& size)",
]) + functions([
    "Aint_add(MPI_Aint base, MPI_Aint disp)",
    "Aint_diff(MPI_Aint addr1, MPI_Aint addr2)",
], returns = "MPI_Aint")

_EVEN_IN = "const void* sendbuf, large sendcount, MPI_Datatype sendtype"
_EVEN_OUT = "void* recvbuf, large recvcount, MPI_Datatype recvtype"
_UNEVEN_IN = "const void* sendbuf, const large[] sendcounts, const displacement[] sdispls, MPI_Datatype sendtype"
_UNEVEN_OUT = "void* recvbuf, const large[] recvcounts, const displacement[] rdispls, MPI_Datatype recvtype"
_TYPED = (
    "const void* sendbuf, const large[] sendcounts, const {0}[] sdispls, const MPI_Datatype[] sendtypes, " +
    "void* recvbuf, const large[] recvcounts, const {0}[] rdispls, const MPI_Datatype[] recvtypes"
)
_REDUCTION = "const void* sendbuf, void* recvbuf, large count, Datatype datatype, Op op"

_COLLECTIVES = [
    each
    for signature in [
        "Barrier(Comm comm)",
        "Bcast(void* buffer, large count, MPI_Datatype datatype, int root, Comm comm)",
        "Gather(%s, %s, int root, Comm comm)" % (_EVEN_IN, _EVEN_OUT),
        "Gatherv(%s, %s, int root, Comm comm)" % (_EVEN_IN, _UNEVEN_OUT),
        "Scatter(%s, %s, int root, Comm comm)" % (_EVEN_IN, _EVEN_OUT),
        "Scatterv(%s, %s, int root, Comm comm)" % (_UNEVEN_IN, _EVEN_OUT),
        "Allgather(%s, %s, Comm comm)" % (_EVEN_IN, _EVEN_OUT),
        "Allgatherv(%s, %s, Comm comm)" % (_EVEN_IN, _UNEVEN_OUT),
        "Alltoall(%s, %s, Comm comm)" % (_EVEN_IN, _EVEN_OUT),
        "Alltoallv(%s, %s, Comm comm)" % (_UNEVEN_IN, _UNEVEN_OUT),
        "Alltoallw(%s, Comm comm)" % _TYPED.format("displacement"),
        "Reduce(const void* sendbuf, void* recvbuf, large count, MPI_Datatype datatype, MPI_Op op, int root, Comm comm)",
        "Allreduce(%s, Comm comm)" % _REDUCTION,
        "Reduce_scatter_block(%s, Comm comm)" % _REDUCTION,
        "Reduce_scatter(const void* sendbuf, void* recvbuf, const large[] recvcounts, Datatype datatype, Op op, Comm comm)",
        "Scan(%s, Comm comm)" % _REDUCTION,
        "Exscan(%s, Comm comm)" % _REDUCTION,
        "Neighbor_allgather(%s, %s, Comm comm)" % (_EVEN_IN, _EVEN_OUT),
        "Neighbor_allgatherv(%s, %s, Comm comm)" % (_EVEN_IN, _UNEVEN_OUT),
        "Neighbor_alltoall(%s, %s, Comm comm)" % (_EVEN_IN, _EVEN_OUT),
        "Neighbor_alltoallv(%s, %s, Comm comm)" % (_UNEVEN_IN, _UNEVEN_OUT),
        "Neighbor_alltoallw(%s, Comm comm)" % _TYPED.format("MPI_Aint"),
    ]
    for each in in_three_forms(signature)
] + functions([
    "Reduce_local(const void* inbuf, void* inoutbuf, large count, Datatype datatype, Op op)",
    "Op_create(MPI_User_function* user_fn, int commute, MPI_Op& op)",
    "Op_create_c(MPI_User_function_c* user_fn, int commute, MPI_Op& op)",
    "Op_commutative(Op op, int& commute)",
    "Op_free(MPI_Op& op)",
])

_KEYVAL = "MPI_{0}_copy_attr_function* copy_fn, MPI_{0}_delete_attr_function* delete_fn, int& keyval, void* extra_state"

_GROUPS_AND_COMMUNICATORS = functions([
    "Group_size(Group group, int& size)",
    "Group_rank(Group group, int& rank)",
    "Group_translate_ranks(Group group1, length n, const int[] ranks1, Group group2, int[] ranks2)",
    "Group_compare(Group group1, Group group2, int& result)",
    "Group_union(Group group1, Group group2, MPI_Group& newgroup)",
    "Group_intersection(Group group1, Group group2, MPI_Group& newgroup)",
    "Group_difference(Group group1, Group group2, MPI_Group& newgroup)",
    "Group_incl(Group group, length n, const int[] ranks, MPI_Group& newgroup)",
    "Group_excl(Group group, length n, const int[] ranks, MPI_Group& newgroup)",
    "Group_range_incl(Group group, length n, ranges ranges, MPI_Group& newgroup)",
    "Group_range_excl(Group group, length n, ranges ranges, MPI_Group& newgroup)",
    "Group_free(MPI_Group& group)",
    "Comm_size(Comm comm, int& size)",
    "Comm_rank(Comm comm, int& rank)",
    "Comm_group(Comm comm, MPI_Group& group)",
    "Comm_compare(Comm comm1, Comm comm2, int& result)",
    "Comm_dup(Comm comm, MPI_Comm& newcomm)",
    "Comm_dup_with_info(Comm comm, Hints info, MPI_Comm& newcomm)",
    "Comm_idup(Comm comm, MPI_Comm& newcomm, MPI_Request& request)",
    "Comm_idup_with_info(Comm comm, Hints info, MPI_Comm& newcomm, MPI_Request& request)",
    "Comm_create(Comm comm, Group group, MPI_Comm& newcomm)",
    "Comm_create_group(Comm comm, Group group, int tag, MPI_Comm& newcomm)",
    "Comm_split(Comm comm, int color, int key, MPI_Comm& newcomm)",
    "Comm_split_type(Comm comm, int split_type, int key, -Hints info, =info, MPI_Comm& newcomm)",
    "Comm_free(MPI_Comm& comm)",
    "Comm_disconnect(MPI_Comm& comm)",
    "Comm_get_parent(MPI_Comm& parent)",
    "Comm_set_info(Comm comm, Hints info)",
    "Comm_get_info(Comm comm, MPI_Info& info_used)",
    "Comm_test_inter(Comm comm, int& flag)",
    "Comm_remote_size(Comm comm, int& size)",
    "Comm_remote_group(Comm comm, MPI_Group& group)",
    "Intercomm_create(Comm local_comm, int local_leader, MPI_Comm peer_comm, int remote_leader, int tag, " +
    "MPI_Comm& newintercomm)",
    "Intercomm_merge(Comm intercomm, int high, MPI_Comm& newintracomm)",
]) + [
    each
    for prefix, kind in {"Comm": "Comm", "Type": "Datatype"}.items()
    for name, parameters in {
        "create_keyval": _KEYVAL.format(prefix),
        "delete_attr": kind + " owner, int keyval",
        "free_keyval": "int& keyval",
        "get_attr": kind + " owner, int keyval, void* attribute_val, int& flag",
        "get_name": "MPI_%s owner, char* name, int& resultlen" % kind,
        "set_attr": kind + " owner, int keyval, void* attribute_val",
        "set_name": kind + " owner, string name",
    }.items()
    for each in function(
        "%s_%s(%s)" % (prefix, name, parameters),
        calls = "%s<%s>" % (name.title().replace("_", ""), kind),
    )
]

_TOPOLOGIES = functions([
    "Topo_test(Comm comm, int& status)",
    "Dims_create(int nnodes, length ndims, int[] dims)",
    "Cart_create(Comm comm, length ndims, const int[] dims, const int[] periods, -int reorder, MPI_Comm& comm_cart)",
    "Cart_map(Comm comm, length ndims, const int[] dims, -const int[] periods, int& newrank)",
    "Cart_sub(Comm comm, const int[] remain_dims, MPI_Comm& newcomm)",
    "Cartdim_get(Comm comm, int& ndims)",
    "Cart_get(Comm comm, length maxdims, int[] dims, int[] periods, int[] coords)",
    "Cart_rank(Comm comm, const int[] coords, int& rank)",
    "Cart_coords(Comm comm, int rank, length maxdims, int[] coords)",
    "Cart_shift(Comm comm, int direction, int disp, int& rank_source, int& rank_dest)",
    "Graph_create(Comm comm, length nnodes, const int[] index, const int[] edges, -int reorder, MPI_Comm& comm_graph)",
    "Graph_map(Comm comm, length nnodes, -const int[] index, -const int[] edges, int& newrank)",
    "Graphdims_get(Comm comm, int& nnodes, int& nedges)",
    "Graph_get(Comm comm, length maxindex, length maxedges, int[] index, int[] edges)",
    "Graph_neighbors_count(Comm comm, int rank, int& nneighbors)",
    "Graph_neighbors(Comm comm, int rank, length maxneighbors, int[] neighbors)",
    "Dist_graph_create(Comm comm, length n, const int[] sources, const int[] degrees, const int[] destinations, " +
    "const int* weights, -Hints info, -int reorder, MPI_Comm& comm_dist_graph)",
    "Dist_graph_create_adjacent(Comm comm, length indegree, const int[] sources, const int* sourceweights, " +
    "length outdegree, const int[] destinations, const int* destweights, -Hints info, -int reorder, " +
    "MPI_Comm& comm_dist_graph)",
    "Dist_graph_neighbors_count(Comm comm, int& indegree, int& outdegree, int& weighted)",
    "Dist_graph_neighbors(Comm comm, length maxindegree, int[] sources, int* sourceweights, length maxoutdegree, " +
    "int[] destinations, int* destweights)",
])

_ENVIRONMENT = served_by({
    "Comm_create_errhandler(MPI_Comm_errhandler_function* function, MPI_Errhandler& errhandler)": "CreateErrhandler<Comm>",
    "Comm_set_errhandler(Comm comm, Errhandler errhandler)": "SetErrhandler",
    "Comm_get_errhandler(Comm comm, MPI_Errhandler& errhandler)": "GetErrhandler",
    "Comm_call_errhandler(Comm comm, int errorcode)": "CallErrhandler",
}) + functions([
    "Query_thread(int& provided)",
    "Is_thread_main(int& flag)",
    "Get_processor_name(char* name, int& resultlen)",
    "Get_hw_resource_info(MPI_Info& hw_info)",
    "Alloc_mem(MPI_Aint size, -Hints info, void* baseptr)",
    "Free_mem(void* base)",
]) + functions([
    "Init(-int* argc, -char*** argv)",
    "Init_thread(-int* argc, -char*** argv, int required, int& provided)",
    "Initialized(int& flag)",
    "Finalize()",
    "Finalized(int& flag)",
    "Abort(-MPI_Comm comm, int errorcode)",
    "Get_version(int& version, int& subversion)",
    "Get_library_version(char* version, int& resultlen)",
    "Abi_get_fortran_info(MPI_Info& info)",
    "Abi_get_info(MPI_Info& info)",
    "Abi_get_version(int& abi_major, int& abi_minor)",
    "Pcontrol(-int level, ...)",
    "Errhandler_free(MPI_Errhandler& errhandler)",
    "Error_class(int errorcode, int& errorclass)",
    "Error_string(int errorcode, char* string, int& resultlen)",
    "Add_error_class(int& errorclass)",
    "Add_error_code(int errorclass, int& errorcode)",
    "Add_error_string(int errorcode, string string)",
    "Remove_error_class(int errorclass)",
    "Remove_error_code(int errorcode)",
    "Remove_error_string(int errorcode)",
], anytime = True) + functions(["Wtime()", "Wtick()"], returns = "double")

_INFO = functions([
    "Info_create(MPI_Info& info)",
    "Info_create_env(int argc, char*[] argv, MPI_Info& info)",
    "Info_dup(Info info, MPI_Info& newinfo)",
    "Info_free(MPI_Info& info)",
    "Info_set(Info info, string key, string value)",
    "Info_delete(Info info, string key)",
    "Info_get(Info info, string key, length valuelen, char* value, int& flag)",
    "Info_get_string(Info info, string key, int& buflen, char* value, int& flag)",
    "Info_get_valuelen(Info info, string key, int& valuelen, int& flag)",
    "Info_get_nkeys(Info info, int& nkeys)",
    "Info_get_nthkey(Info info, int n, char* key)",
], anytime = True)

_EXTERNAL_INTERFACES = functions([
    "Grequest_start(MPI_Grequest_query_function* query_fn, MPI_Grequest_free_function* free_fn, " +
    "MPI_Grequest_cancel_function* cancel_fn, void* extra_state, MPI_Request& request)",
    "Grequest_complete(MPI_Request request)",
    "Status_set_elements(MPI_Status* status, Datatype datatype, large count)",
    "Status_set_cancelled(MPI_Status* status, int flag)",
    "Status_set_error(MPI_Status* status, int error)",
    "Status_set_source(MPI_Status* status, int source)",
    "Status_set_tag(MPI_Status* status, int tag)",
])

_LANGUAGE_BINDINGS = functions([
    "Status_c2f(const MPI_Status* c_status, MPI_Fint& f_status)",
    "Status_f2c(const MPI_Fint& f_status, MPI_Status* c_status)",
]) + [
    each
    for kind in ["Comm", "Datatype", "Errhandler", "File", "Group", "Info", "Message", "Op", "Request", "Session", "Win"]
    for prefix in [kind.replace("Datatype", "Type")]
    for to_int, from_int in [("c2f", "f2c"), ("toint", "fromint")]
    for each in function("%s_%s(MPI_%s handle)" % (prefix, to_int, kind), calls = "IntOf", returns = "int") +
                function("%s_%s(int handle)" % (prefix, from_int), calls = "FromInt<MPI_%s>" % kind, returns = "MPI_" + kind)
]

# Programs still call these, although the standard has deprecated or removed them.
_OLD_NAMES = served_by({
    "Address(void* location, MPI_Aint& address)": "GetAddress",
    "Attr_delete(Comm comm, int keyval)": "DeleteAttr<Comm>",
    "Attr_get(Comm comm, int keyval, void* attribute_val, int& flag)": "GetAttr<Comm>",
    "Attr_put(Comm comm, int keyval, void* attribute_val)": "SetAttr<Comm>",
    "Errhandler_create(MPI_Handler_function* function, MPI_Errhandler& errhandler)": "CreateErrhandler<Comm>",
    "Errhandler_get(Comm comm, MPI_Errhandler& errhandler)": "GetErrhandler",
    "Errhandler_set(Comm comm, Errhandler errhandler)": "SetErrhandler",
    "Get_elements_x(const MPI_Status* status, Datatype datatype, MPI_Count& count)": "GetElements",
    "Keyval_create(%s)" % _KEYVAL.format("Comm"): "CreateKeyval<Comm>",
    "Keyval_free(int& keyval)": "FreeKeyval<Comm>",
    "Status_set_elements_x(MPI_Status* status, Datatype datatype, MPI_Count count)": "StatusSetElements",
    "Type_extent(Datatype datatype, MPI_Aint& extent)": "TypeExtent",
    "Type_get_extent_x(Datatype datatype, MPI_Count& lb, MPI_Count& extent)": "TypeGetExtent",
    "Type_get_true_extent_x(Datatype datatype, MPI_Count& true_lb, MPI_Count& true_extent)": "TypeGetTrueExtent",
    "Type_hindexed(int count, int[] blocklengths, MPI_Aint[] displs, %s)" % _DERIVED: "TypeCreateHindexed",
    "Type_hvector(int count, int blocklength, MPI_Aint stride, %s)" % _DERIVED: "TypeCreateHvector",
    "Type_lb(Datatype datatype, MPI_Aint& lb)": "TypeLb",
    "Type_size_x(Datatype datatype, MPI_Count& size)": "TypeSize",
    "Type_struct(int count, int[] blocklengths, MPI_Aint[] displs, MPI_Datatype[] types, " +
    "MPI_Datatype& newtype, =is_large)": "TypeCreateStruct",
    "Type_ub(Datatype datatype, MPI_Aint& ub)": "TypeUb",
})

FUNCTIONS = (
    _POINT_TO_POINT + _DATATYPES + _COLLECTIVES + _GROUPS_AND_COMMUNICATORS + _TOPOLOGIES + _ENVIRONMENT +
    _INFO + ONE_SIDED + _EXTERNAL_INTERFACES + IO + _LANGUAGE_BINDINGS + _OLD_NAMES
)
