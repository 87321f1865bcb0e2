"""Says what each function does otherwise while PCOMM_CHECK is on. The names are those of pcomm/mpi/check.

The tables are keyed by the C++ function, and use the names of the C function's parameters.
"""

visibility("//pcomm/mpi/...")

# These have a twin that takes the same arguments.
_REPLACED = {name: name for name in [
    "Improbe",
    "Iprobe",
    "Irecv",
    "Mprobe",
    "Mrecv",
    "Probe",
    "Recv",
    "RecvInit",
    "Send",
    "Sendrecv",
    "SendrecvReplace",
]} | {"Imrecv": "Mrecv"}

_EVEN_IN = "{sendbuf, sendcount, sendtype}"
_EVEN_OUT = "{recvbuf, recvcount, recvtype}"
_UNEVEN_IN = "{sendbuf, sendcounts, sdispls, sendtype}"
_UNEVEN_OUT = "{recvbuf, recvcounts, rdispls, recvtype}"
_OPERANDS = "*found_comm, {sendbuf, recvbuf, datatype, op}"

_TRADES = {
    "Allgather": "%s, %s, check::Sending::kOneBlock" % (_EVEN_IN, _EVEN_OUT),
    "Allgatherv": "%s, %s, check::Sending::kOneBlock" % (_EVEN_IN, _UNEVEN_OUT),
    "Alltoall": "%s, %s, check::Sending::kBlockForEach" % (_EVEN_IN, _EVEN_OUT),
    "Alltoallv": "%s, %s, check::Sending::kBlockForEach" % (_UNEVEN_IN, _UNEVEN_OUT),
    "Alltoallw": "{sendbuf, sendcounts, sdispls, sendtypes}, {recvbuf, recvcounts, rdispls, recvtypes}, " +
                 "check::Sending::kBlockForEach",
}

# These are collective, with this plan.
_PLANS = {
    "Allreduce": "Reducing(%s, count)" % _OPERANDS,
    "Bcast": "Broadcasting(*found_comm, {buffer, count, datatype}, root)",
    "CommDisconnect": "Meeting(*comm)",
    "Exscan": "ScanningExclusively(%s, count)" % _OPERANDS,
    "FileClose": "MeetingOfFile(*fh)",
    "Gather": "Gathering(*found_comm, %s, %s, root)" % (_EVEN_IN, _EVEN_OUT),
    "Gatherv": "Gathering(*found_comm, %s, %s, root)" % (_EVEN_IN, _UNEVEN_OUT),
    "IntercommCreate": "Meeting(local_comm)",
    "IntercommMerge": "Meeting(intercomm)",
    "Reduce": "Reducing(%s, count, root)" % _OPERANDS,
    "ReduceScatter": "ReducingAndScattering(%s, recvcounts)" % _OPERANDS,
    "ReduceScatterBlock": "ReducingAndScattering(%s, count)" % _OPERANDS,
    "Scan": "Reducing(%s, count)" % _OPERANDS,
    "Scatter": "Scattering(*found_comm, %s, %s, root)" % (_EVEN_IN, _EVEN_OUT),
    "Scatterv": "Scattering(*found_comm, %s, %s, root)" % (_UNEVEN_IN, _EVEN_OUT),
} | {
    prefix + name: "%s(*found_comm, %s)" % (family, arguments)
    for prefix, family in {"": "Trading", "Neighbor": "TradingWithNeighbours"}.items()
    for name, arguments in _TRADES.items()
} | {name: "Meeting(comm)" for name in [
    "Barrier",
    "CartCreate",
    "CartSub",
    "CommCreate",
    "CommDup",
    "CommDupWithInfo",
    "CommIdup",
    "CommIdupWithInfo",
    "CommSplit",
    "CommSplitType",
    "DistGraphCreate",
    "DistGraphCreateAdjacent",
    "FileOpen",
    "GraphCreate",
]} | {"File" + name: "MeetingOfFile(fh)" for name in [
    "Preallocate",
    "SeekShared",
    "SetAtomicity",
    "SetSize",
    "SetView",
    "Sync",
]}

_TARGET = ".target_rank = target_rank, .target_count = target_count, .target_datatype = target_datatype"
_ONE_TARGET = ".target_rank = target_rank, .target_count = 1, .target_datatype = datatype"
_ORIGIN = "check::Region{origin_addr, origin_count, origin_datatype}"
_ONE_ORIGIN = "check::Region{origin_addr, 1, datatype}"
_ONE_RESULT = "check::Region{result_addr, 1, datatype}"
_IF_USED = "op == MPI_NO_OP ? std::nullopt : std::optional(%s)"

_ACCESSES = {
    "Accumulate": "%s, .read = %s" % (_TARGET, _ORIGIN),
    "CompareAndSwap": "%s, .read = %s, .written = %s" % (_ONE_TARGET, _ONE_ORIGIN, _ONE_RESULT),
    "FetchAndOp": "%s, .read = %s, .written = %s" % (_ONE_TARGET, _IF_USED % _ONE_ORIGIN, _ONE_RESULT),
    "Get": "%s, .written = %s" % (_TARGET, _ORIGIN),
    "GetAccumulate": "%s, .read = %s, .written = check::Region{result_addr, result_count, result_datatype}" %
                     (_TARGET, _IF_USED % _ORIGIN),
    "Put": "%s, .read = %s" % (_TARGET, _ORIGIN),
}

# These begin the call of a function whose last argument makes the unchecked call.
_GUARDS = {
    "WinComplete": "Completing(*found_win",
    "WinFence": "Fencing(*found_win, assertion",
    "WinFree": "FreeingWindow(*win",
    "WinPost": "Posting(*found_win, *found_group",
    "WinStart": "Starting(*found_win",
    "WinTest": "Testing(*found_win, *flag",
    "WinWait": "Waiting(*found_win",
} | {
    "Win" + name + suffix: "Flushing(*found_win, " + target
    for name in ["Flush", "FlushLocal", "Unlock"]
    for suffix, target in {"": "rank", "All": "std::nullopt"}.items()
} | {name: "CreatingWindow(*found_comm, *win" for name in ["WinAllocate", "WinCreate", "WinCreateDynamic"]}

# These choose among requests, and set so many indices there.
_CHOICES = {
    "Testany": "index, 1",
    "Testsome": "indices, *outcount",
    "Waitany": "index, 1",
    "Waitsome": "indices, *outcount",
}

def checked_call(function, arguments):
    """Words the checked form of a function's C++ call.

    Args:
      function: Its description.
      arguments: The list of the C++ function's arguments.

    Returns:
      An expression, or None if the call stays the same.
    """
    name = function.calls
    plain = "%s(%s)" % (name, ", ".join(arguments))
    as_last_argument = ", [&] { return %s; })" % plain
    if name in _REPLACED:
        return "check::%s(%s)" % (_REPLACED[name], ", ".join(arguments))
    if name in _CHOICES:
        shuffled = plain.replace("requests", "shuffled")
        return "check::InAnyOrder(count, requests, %s, [&](auto* shuffled) { return %s; })" % (_CHOICES[name], shuffled)
    if name in _ACCESSES:
        with_request = ", .request = request" if "request" in arguments else ""
        return "check::Accessing(*found_win, {%s%s}%s" % (_ACCESSES[name], with_request, as_last_argument)
    if name in _GUARDS:
        return "check::" + _GUARDS[name] + as_last_argument
    is_collective_access = name in ["FileAccess", "FileBeginAccess"] and "true}" in arguments
    plan = "MeetingOfFile(fh)" if is_collective_access else _PLANS.get(name)
    if not plan:
        return None
    forms = [each for each in arguments if each.startswith("Form::")]
    form = forms[0] if forms else "Form::Immediate(*request)" if "*request" in arguments else "Form::Blocking()"
    return "check::Collectively(check::%s, %s%s" % (plan, form, as_last_argument)
