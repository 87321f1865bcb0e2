// This file has the communicators of chapter 7.

#include "pcomm/mpi/comm.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/tagged.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/call.h"
#include "pcomm/mpi/collective_call.h"
#include "pcomm/mpi/messages.h"
#include "pcomm/mpi/request.h"

namespace pcomm::mpi_internal {
namespace {

using internal::GroupKind;

void Describe(Comm& comm, const Ref<Group>& local, const Ref<Group>& remote,
              bool local_is_first) {
  comm.local = local;
  comm.remote = remote;
  comm.rank = local->own_rank();
  comm.size = local->size();
  comm.remote_size = remote->size();
  comm.first_local = !comm.is_inter() || local_is_first ? 0 : comm.remote_size;
  comm.first_remote = !comm.is_inter() || !local_is_first ? 0 : comm.size;
}

// Returns where a rank of MPI_COMM_WORLD stands in the core's group.
absl::StatusOr<Rank> CoreRankIn(const Comm& comm, int world_rank) {
  if (const int rank = comm.local->RankOf(world_rank); rank != MPI_UNDEFINED)
    return Rank(comm.first_local + rank);
  if (const int rank = comm.remote->RankOf(world_rank); rank != MPI_UNDEFINED)
    return comm.CoreRankOf(rank);
  return Error(
      MPI_ERR_GROUP, "rank ", world_rank,
      " of MPI_COMM_WORLD is in the group, but not in the communicator");
}

absl::Status DeriveIfMember(Comm& parent, Group& group,
                            std::string_view purpose, MPI_Comm& newcomm) {
  for (const int member : group.members())
    PCOMM_RETURN_IF_ERROR(CoreRankIn(parent, member).status());
  newcomm = MPI_COMM_NULL;
  if (group.own_rank() == MPI_UNDEFINED) return absl::OkStatus();
  PCOMM_ASSIGN_OR_RETURN(const Ref<Comm> comm,
                         Derive(parent, Ref(group), Ref(group), purpose));
  newcomm = PublishComm(comm);
  return absl::OkStatus();
}

// Returns the ranks of a side that have chosen `color`. `choices` has a color
// and a key for each.
Ref<Group> WithColor(const Group& side, const int* choices, int color) {
  std::vector<std::pair<int, int>> keys_and_ranks;
  for (int rank = 0; rank < side.size(); ++rank, choices += 2) {
    if (choices[0] == color) keys_and_ranks.emplace_back(choices[1], rank);
  }
  std::ranges::sort(keys_and_ranks);
  std::vector<int> members;
  members.reserve(keys_and_ranks.size());
  for (const auto& [key, rank] : keys_and_ranks)
    members.push_back(side.members()[rank]);
  return Make<Group>(std::move(members));
}

absl::Status CheckInter(const Comm& comm) {
  return comm.is_inter()
             ? absl::OkStatus()
             : Error(MPI_ERR_COMM, "this needs an intercommunicator");
}

// The leaders of two sides tell each other their members.
absl::StatusOr<std::vector<int>> TradeMembers(const Comm& local,
                                              MPI_Comm peer_comm,
                                              int remote_leader, int tag) {
  PCOMM_ASSIGN_OR_RETURN(Comm* const bridge,
                         FindOrFail<Comm>(peer_comm, "peer_comm"));
  if (remote_leader < 0 || remote_leader >= bridge->remote_size) {
    return Error(MPI_ERR_RANK, "remote_leader is ", remote_leader,
                 ", but peer_comm has ", bridge->remote_size, " ranks");
  }
  if (local.local->RankOf(bridge->remote->members()[remote_leader]) !=
      MPI_UNDEFINED) {
    return Error(MPI_ERR_RANK, "the remote leader is in the local group");
  }
  PCOMM_ASSIGN_OR_RETURN(GroupState* const twin, bridge->Twin());
  std::vector<int> own = local.local->members();
  std::vector<int> theirs(World().size);
  const Rank peer = bridge->CoreRankOf(remote_leader);
  PCOMM_ASSIGN_OR_RETURN(const Envelope envelope, Unlocked([&] {
                           return SendAndReceive(
                               twin, peer, Tag(tag), Data::Of(own).ToBuffer(),
                               {peer, Tag(tag)}, Data::Of(theirs).ToBuffer(),
                               DefaultWait());
                         }));
  theirs.resize(envelope.count / sizeof(int));
  return theirs;
}

}  // namespace

absl::StatusOr<GroupState*> Comm::Twin() {
  if (twin == nullptr) {
    PCOMM_ASSIGN_OR_RETURN(twin, NewTwin(core.get(), "MPI's own messages"));
  }
  return twin.get();
}

void PredefineComms() {
  Predefine(MPI_GROUP_EMPTY, new Group({}));
  Predefine(MPI_COMM_WORLD, new Comm()).errhandler =
      Ref(*Find<Errhandler>(MPI_ERRORS_ARE_FATAL));
  Predefine(MPI_COMM_SELF, new Comm()).errhandler = World().errhandler;
}

Comm& World() { return *Find<Comm>(MPI_COMM_WORLD); }
Comm& Self() { return *Find<Comm>(MPI_COMM_SELF); }

absl::Status OpenComms(GroupState& world) {
  const Rank rank(RankIn(&world));
  PCOMM_ASSIGN_OR_RETURN(World().core, NewTwin(&world, "MPI_COMM_WORLD",
                                               GroupKind::kCommunicator));
  PCOMM_ASSIGN_OR_RETURN(
      Self().core, NewSubgroup(&world, {&rank, 1}, GroupKind::kCommunicator,
                               "MPI_COMM_SELF"));
  std::vector<int> members(SizeOf(&world));
  std::iota(members.begin(), members.end(), 0);
  const auto all = Make<Group>(std::move(members));
  const auto own = Make<Group>(std::vector{rank.value()});
  World().rank = rank.value();
  Describe(World(), all, all, /*local_is_first=*/true);
  Describe(Self(), own, own, /*local_is_first=*/true);
  World().name = "MPI_COMM_WORLD";
  Self().name = "MPI_COMM_SELF";
  return absl::OkStatus();
}

void CloseComms() {
  for (Comm* const comm : {&World(), &Self()}) {
    comm->send_buffer = {};
    comm->failed.clear();
    comm->acknowledged = 0;
    comm->is_known_revoked = false;
    comm->twin.reset();
    comm->core.reset();
  }
}

absl::StatusOr<Ref<Comm>> Derive(Comm& parent, const Ref<Group>& local,
                                 const Ref<Group>& remote,
                                 std::string_view purpose) {
  auto comm = Make<Comm>();
  Describe(*comm, local, remote,
           local->members().front() < remote->members().front());
  std::vector<Rank> members(comm->is_inter() ? comm->size + comm->remote_size
                                             : comm->size);
  for (int rank = 0; rank < comm->size; ++rank) {
    PCOMM_ASSIGN_OR_RETURN(members[comm->first_local + rank],
                           CoreRankIn(parent, local->members()[rank]));
  }
  for (int rank = 0; comm->is_inter() && rank < comm->remote_size; ++rank) {
    PCOMM_ASSIGN_OR_RETURN(members[comm->first_remote + rank],
                           CoreRankIn(parent, remote->members()[rank]));
  }
  PCOMM_ASSIGN_OR_RETURN(comm->core,
                         NewSubgroup(parent.core.get(), members,
                                     GroupKind::kCommunicator, purpose));
  comm->errhandler = parent.errhandler;
  return comm;
}

absl::StatusOr<Ref<Comm>> NewTwinOf(Comm& parent, std::string_view purpose,
                                    GroupKind kind) {
  auto comm = Make<Comm>();
  Describe(*comm, parent.local, parent.remote, parent.first_local == 0);
  PCOMM_ASSIGN_OR_RETURN(comm->core, NewTwin(parent.core.get(), purpose, kind));
  comm->errhandler = parent.errhandler;
  return comm;
}

absl::StatusOr<Ref<Comm>> NewComm(Comm& parent, std::span<const int> ranks,
                                  std::string_view purpose) {
  if (std::ranges::count(ranks, parent.rank) == 0) return Ref<Comm>();
  std::vector<int> members;
  for (const int rank : ranks) members.push_back(parent.local->members()[rank]);
  const auto group = Make<Group>(std::move(members));
  return Derive(parent, group, group, purpose);
}

MPI_Comm PublishComm(const Ref<Comm>& comm) {
  return comm.get() == nullptr ? MPI_COMM_NULL : Publish(*comm);
}

absl::Status CheckIntra(const Comm& comm) {
  return comm.is_inter()
             ? Error(MPI_ERR_COMM, "this does not work on an intercommunicator")
             : absl::OkStatus();
}

// Questions.

absl::Status CommSize(const Comm& comm, int& size) {
  return Return(size, comm.size);
}

absl::Status CommRank(const Comm& comm, int& rank) {
  return Return(rank, comm.rank);
}

absl::Status CommTestInter(const Comm& comm, int& flag) {
  return Return(flag, comm.is_inter() ? 1 : 0);
}

absl::Status CommGroup(const Comm& comm, MPI_Group& group) {
  group = Publish(*comm.local);
  return absl::OkStatus();
}

absl::Status CommRemoteSize(const Comm& comm, int& size) {
  PCOMM_RETURN_IF_ERROR(CheckInter(comm));
  return Return(size, comm.remote_size);
}

absl::Status CommRemoteGroup(const Comm& comm, MPI_Group& group) {
  PCOMM_RETURN_IF_ERROR(CheckInter(comm));
  group = Publish(*comm.remote);
  return absl::OkStatus();
}

absl::Status CommCompare(const Comm& a, const Comm& b, int& result) {
  if (&a == &b) return Return(result, MPI_IDENT);
  static_assert(MPI_IDENT < MPI_SIMILAR && MPI_SIMILAR < MPI_UNEQUAL);
  const int worse =
      std::max(Compare(*a.local, *b.local), Compare(*a.remote, *b.remote));
  return Return(result, worse == MPI_IDENT ? MPI_CONGRUENT : worse);
}

absl::Status CommGetParent(MPI_Comm& parent) {
  parent = MPI_COMM_NULL;
  return absl::OkStatus();
}

// The program's assertions are kept for it to read, and change nothing.
absl::Status CommSetInfo(Comm& comm, const Info* info) {
  if (info == nullptr) return absl::OkStatus();
  for (const auto& [key, value] : info->entries) {
    if (absl::StartsWith(key, "mpi_assert_")) comm.hints.Set(key, value);
  }
  return absl::OkStatus();
}

absl::Status CommGetInfo(const Comm& comm, MPI_Info& info_used) {
  Info used;
  used.entries = {{"mpi_assert_no_any_tag", "false"},
                  {"mpi_assert_no_any_source", "false"},
                  {"mpi_assert_exact_length", "false"},
                  {"mpi_assert_allow_overtaking", "false"},
                  {"mpi_memory_alloc_kinds", "mpi,system"}};
  for (const auto& [key, value] : comm.hints.entries) used.Set(key, value);
  info_used = PublishInfo(std::move(used.entries));
  return absl::OkStatus();
}

// Making and freeing.

absl::Status CommDupWithInfo(Comm& comm, const Info* info, MPI_Comm& newcomm) {
  newcomm = MPI_COMM_NULL;
  PCOMM_ASSIGN_OR_RETURN(
      const Ref<Comm> copy,
      NewTwinOf(comm, "duplicate", GroupKind::kCommunicator));
  copy->topology = comm.topology;
  PCOMM_RETURN_IF_ERROR(CommSetInfo(*copy, info));
  PCOMM_RETURN_IF_ERROR(CopyAttributes(comm, *copy));
  newcomm = PublishComm(copy);
  return absl::OkStatus();
}

absl::Status CommDup(Comm& comm, MPI_Comm& newcomm) {
  return CommDupWithInfo(comm, nullptr, newcomm);
}

// A duplicate takes no message, so it is there at once.
absl::Status CommIdupWithInfo(Comm& comm, const Info* info, MPI_Comm& newcomm,
                              MPI_Request& request) {
  PCOMM_RETURN_IF_ERROR(CommDupWithInfo(comm, info, newcomm));
  request = Publish(*EndedRequest());
  return absl::OkStatus();
}

absl::Status CommIdup(Comm& comm, MPI_Comm& newcomm, MPI_Request& request) {
  return CommIdupWithInfo(comm, nullptr, newcomm, request);
}

absl::Status CommSplit(Comm& comm, int color, int key, MPI_Comm& newcomm) {
  if (color < 0 && color != MPI_UNDEFINED)
    return Error(MPI_ERR_ARG, "color is ", color, ", which is negative");
  PCOMM_ASSIGN_OR_RETURN(const std::vector<int> choices,
                         GatherFromAll(comm, {color, key}));
  newcomm = MPI_COMM_NULL;
  if (color == MPI_UNDEFINED) return absl::OkStatus();
  const Ref<Group> local =
      WithColor(*comm.local, &choices[size_t{2} * comm.first_local], color);
  const Ref<Group> remote =
      comm.is_inter()
          ? WithColor(*comm.remote, &choices[size_t{2} * comm.first_remote],
                      color)
          : local;
  if (remote->size() == 0) return absl::OkStatus();
  PCOMM_ASSIGN_OR_RETURN(const Ref<Comm> part,
                         Derive(comm, local, remote, "split"));
  newcomm = PublishComm(part);
  return absl::OkStatus();
}

// A host is the only part of the hardware that pcomm knows of. An unguided
// split says so in the program's info.
absl::Status CommSplitType(Comm& comm, int split_type, int key, MPI_Info hints,
                           MPI_Comm& newcomm) {
  constexpr std::string_view kResourceKey = "mpi_hw_resource_type";
  constexpr std::string_view kHost = "mpi_shared_memory";
  Info* const info = Find<Info>(hints);
  const bool is_guided = split_type == MPI_COMM_TYPE_HW_GUIDED ||
                         split_type == MPI_COMM_TYPE_RESOURCE_GUIDED;
  if (!is_guided && split_type != MPI_COMM_TYPE_SHARED &&
      split_type != MPI_COMM_TYPE_HW_UNGUIDED && split_type != MPI_UNDEFINED) {
    return Error(MPI_ERR_ARG, "there is no split type ", split_type);
  }
  PCOMM_ASSIGN_OR_RETURN(const std::vector<int> hosts,
                         HostsOf(comm.core.get()));
  const int host = hosts[comm.first_local + comm.rank];
  const std::string* const resource =
      info == nullptr ? nullptr : info->ValueOf(kResourceKey);
  const bool by_host =
      split_type == MPI_COMM_TYPE_SHARED ||
      (is_guided && resource != nullptr && *resource == kHost) ||
      (split_type == MPI_COMM_TYPE_HW_UNGUIDED &&
       std::ranges::count(hosts, host) < std::ssize(hosts));
  PCOMM_RETURN_IF_ERROR(
      CommSplit(comm, by_host ? host : MPI_UNDEFINED, key, newcomm));
  if (split_type == MPI_COMM_TYPE_HW_UNGUIDED && by_host && info != nullptr)
    info->Set(kResourceKey, kHost);
  return absl::OkStatus();
}

absl::Status CommCreate(Comm& comm, Group& group, MPI_Comm& newcomm) {
  if (!comm.is_inter()) return DeriveIfMember(comm, group, "group", newcomm);
  const int rank = group.own_rank();
  return CommSplit(comm, rank == MPI_UNDEFINED ? MPI_UNDEFINED : 0, rank,
                   newcomm);
}

absl::Status CommCreateGroup(Comm& comm, Group& group, int tag,
                             MPI_Comm& newcomm) {
  PCOMM_RETURN_IF_ERROR(CheckIntra(comm));
  PCOMM_RETURN_IF_ERROR(CheckTag(tag));
  return DeriveIfMember(comm, group, absl::StrCat("group with tag ", tag),
                        newcomm);
}

absl::Status IntercommCreate(Comm& local_comm, int local_leader,
                             MPI_Comm peer_comm, int remote_leader, int tag,
                             MPI_Comm& newintercomm) {
  PCOMM_RETURN_IF_ERROR(CheckIntra(local_comm));
  if (local_leader < 0 || local_leader >= local_comm.size) {
    return Error(MPI_ERR_RANK, "local_leader is ", local_leader,
                 ", but local_comm has ", local_comm.size, " ranks");
  }
  // The leader tells its side the tag and the other side's members. It tells
  // none if it has failed.
  absl::Status failure;
  std::vector<int> news;
  if (local_comm.rank == local_leader) {
    const absl::StatusOr<std::vector<int>> members =
        tag < 0 ? CheckTag(tag)
                : TradeMembers(local_comm, peer_comm, remote_leader, tag);
    failure = members.status();
    news = members.value_or(news);
    news.push_back(tag);
  }
  PCOMM_RETURN_IF_ERROR(BroadcastList(local_comm, local_leader, news));
  PCOMM_RETURN_IF_ERROR(failure);
  const std::string purpose =
      absl::StrCat("intercommunicator with tag ", news.back());
  news.pop_back();
  if (news.empty())
    return Error(MPI_ERR_ARG,
                 "the local leader could not reach the remote one");
  for (const int member : news) {
    if (member < 0 || local_comm.local->RankOf(member) != MPI_UNDEFINED) {
      return Error(MPI_ERR_COMM, "rank ", member,
                   " of MPI_COMM_WORLD is on both sides");
    }
  }
  PCOMM_ASSIGN_OR_RETURN(
      const Ref<Comm> comm,
      Derive(World(), local_comm.local, Make<Group>(std::move(news)), purpose));
  comm->errhandler = local_comm.errhandler;
  newintercomm = PublishComm(comm);
  return absl::OkStatus();
}

absl::Status IntercommMerge(Comm& comm, int high, MPI_Comm& newintracomm) {
  PCOMM_RETURN_IF_ERROR(CheckInter(comm));
  PCOMM_ASSIGN_OR_RETURN(const std::vector<int> highs,
                         GatherFromAll(comm, {high != 0 ? 1 : 0}));
  const bool local_is_first =
      std::pair(highs[comm.first_local], comm.first_local) <
      std::pair(highs[comm.first_remote], comm.first_remote);
  std::vector<int> members =
      (local_is_first ? comm.local : comm.remote)->members();
  const std::vector<int>& rest =
      (local_is_first ? comm.remote : comm.local)->members();
  members.insert(members.end(), rest.begin(), rest.end());
  return DeriveIfMember(comm, *Make<Group>(std::move(members)), "merger",
                        newintracomm);
}

absl::Status CommFree(MPI_Comm& handle) {
  PCOMM_ASSIGN_OR_RETURN(Comm* const found, FindToFree<Comm>(handle));
  const Ref<Comm> comm(*found);
  absl::Status status = DeleteAttributes(*comm);
  if (status.ok()) status = comm->send_buffer.Flush();
  if (!status.ok()) {
    Blame(comm.get());
    return status;
  }
  Retire(*comm);
  handle = MPI_COMM_NULL;
  return absl::OkStatus();
}

absl::Status CommDisconnect(MPI_Comm& handle) {
  PCOMM_ASSIGN_OR_RETURN(Comm* const comm, FindToFree<Comm>(handle));
  PCOMM_RETURN_IF_ERROR(Barrier(*comm, Form::Blocking()));
  return CommFree(handle);
}

}  // namespace pcomm::mpi_internal
