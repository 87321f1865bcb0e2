// This file has ULFM, on the core's revocation and the recovery's agreement.

#include "pcomm/mpi/failures.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/group.h"
#include "pcomm/core/named_call.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/collective_call.h"
#include "pcomm/recovery/agreement.h"

namespace pcomm::mpi_internal {
namespace {

using recovery_internal::Verdict;

constexpr std::string_view kRevoked = "a rank has revoked the communicator";

void NoteFailed(Comm& comm, std::span<const Rank> members) {
  for (const Rank member : members) {
    if (std::ranges::count(comm.failed, member) == 0)
      comm.failed.push_back(member);
  }
}

void LookForFailures(Comm& comm) { NoteFailed(comm, GoneMembers(*comm.core)); }

std::vector<int> WorldRanksOf(const Comm& comm, std::span<const Rank> members) {
  std::vector<int> ranks;
  ranks.reserve(members.size());
  for (const Rank member : members) ranks.push_back(comm.WorldRankOf(member));
  return ranks;
}

MPI_Group PublishFirstFailed(const Comm& comm, size_t count) {
  if (count == 0) return MPI_GROUP_EMPTY;
  return Publish(
      *Make<Group>(WorldRanksOf(comm, std::span(comm.failed).first(count))));
}

// Each member's n-th agreement of one name is the same one. No revocation
// reaches it.
absl::StatusOr<Verdict> AgreeIn(Comm& comm, const char* name,
                                uint64_t bits = 0) {
  recovery_internal::Vote vote = {bits, comm.failed};
  vote.known_lost.resize(comm.acknowledged);
  std::ranges::sort(vote.known_lost);
  PCOMM_ASSIGN_OR_RETURN(
      const internal::Handle<GroupState> council,
      NewTwin(comm.core.get(), name, internal::GroupKind::kRecovery));
  const auto agree = [&] {
    const Deadline deadline(DefaultWait());
    const internal::NamedCall named(deadline, [&] {
      return internal::CallFacts{.name = name,
                                 .site = SiteOf(comm.core.get()),
                                 .hides_channels = true};
    });
    return Agree(*council, vote, absl::InfiniteDuration(), deadline);
  };
  PCOMM_ASSIGN_OR_RETURN(Verdict verdict, Unlocked(agree));
  if (std::ranges::binary_search(verdict.lost,
                                 Rank(comm.first_local + comm.rank)))
    return Error(MPI_ERR_OTHER, "the others have taken this rank for failed");
  NoteFailed(comm, verdict.lost);
  return verdict;
}

// `first` is where the side begins in the core's group.
Ref<Group> SurvivorsOf(const Group& side, int first, const Verdict& verdict) {
  std::vector<int> members;
  for (int rank = 0; rank < side.size(); ++rank) {
    if (!std::ranges::binary_search(verdict.lost, Rank(first + rank)))
      members.push_back(side.members()[rank]);
  }
  return Make<Group>(std::move(members));
}

}  // namespace

absl::Status RevokedError() { return NewError(MPIX_ERR_REVOKED, kRevoked); }

absl::Status Comm::Classify(const absl::Status& error) {
  if ((!absl::IsAborted(error) && !absl::IsUnavailable(error)) ||
      core == nullptr)
    return error;
  // Another rank's collective may pass the cause on before the revocation
  // itself comes.
  if (!absl::StrContains(error.message(), kRevoked) && !IsRevoked(*core))
    return error;
  is_known_revoked = true;
  return NewError(MPIX_ERR_REVOKED, error.message());
}

absl::Status AwaitSurvivors(Comm& comm) {
  if (absl::Status met = Barrier(comm, Form::Blocking());
      !absl::IsAborted(met) && !absl::IsUnavailable(met))
    return met;
  // A rank for which the barrier has ended well goes, and so counts as lost
  // here.
  return AgreeIn(comm, "MPI_Finalize").status();
}

absl::Status CommRevoke(Comm& comm) {
  comm.is_known_revoked = true;
  Revoke(*comm.core, absl::AbortedError(kRevoked)).IgnoreError();
  return absl::OkStatus();
}

absl::Status CommIsRevoked(Comm& comm, int& flag) {
  comm.is_known_revoked |= IsRevoked(*comm.core);
  return Return(flag, comm.is_known_revoked ? 1 : 0);
}

absl::Status CommShrink(Comm& comm, MPI_Comm& newcomm) {
  newcomm = MPI_COMM_NULL;
  PCOMM_ASSIGN_OR_RETURN(const Verdict verdict,
                         AgreeIn(comm, "MPIX_Comm_shrink"));
  const Ref<Group> local = SurvivorsOf(*comm.local, comm.first_local, verdict);
  const Ref<Group> remote =
      comm.is_inter() ? SurvivorsOf(*comm.remote, comm.first_remote, verdict)
                      : local;
  if (remote->size() == 0)
    return Error(MPI_ERR_COMM, "every rank of the remote group has failed");
  PCOMM_ASSIGN_OR_RETURN(const Ref<Comm> shrunk,
                         Derive(comm, local, remote, "survivors"));
  newcomm = PublishComm(shrunk);
  return absl::OkStatus();
}

// Each side of an intercommunicator votes in its own half of the bits, and gets
// the other's.
absl::Status CommAgree(Comm& comm, int& flag) {
  const auto shift_of = [](int first_rank) { return first_rank == 0 ? 0 : 32; };
  const uint64_t cleared = ~static_cast<uint32_t>(flag);
  PCOMM_ASSIGN_OR_RETURN(const Verdict verdict,
                         AgreeIn(comm, "MPIX_Comm_agree",
                                 ~(cleared << shift_of(comm.first_local))));
  flag = static_cast<int>(verdict.bits >> shift_of(comm.first_remote));
  if (verdict.was_known) return absl::OkStatus();
  return Error(MPIX_ERR_PROC_FAILED,
               "not every rank has acknowledged the failure of these ranks of "
               "MPI_COMM_WORLD: ",
               absl::StrJoin(WorldRanksOf(comm, verdict.lost), ", "));
}

absl::Status CommGetFailed(Comm& comm, MPI_Group& failedgrp) {
  LookForFailures(comm);
  failedgrp = PublishFirstFailed(comm, comm.failed.size());
  return absl::OkStatus();
}

absl::Status CommAckFailed(Comm& comm, size_t num_to_ack, int& num_acked) {
  LookForFailures(comm);
  if (const size_t count = std::min(num_to_ack, comm.failed.size());
      count > comm.acknowledged) {
    AcknowledgeFailures(
        *comm.core,
        std::span(comm.failed).first(count).subspan(comm.acknowledged));
    comm.acknowledged = count;
  }
  num_acked = static_cast<int>(comm.acknowledged);
  return absl::OkStatus();
}

absl::Status CommFailureAck(Comm& comm) {
  int count = 0;
  return CommAckFailed(comm, SIZE_MAX, count);
}

absl::Status CommFailureGetAcked(const Comm& comm, MPI_Group& failedgrp) {
  failedgrp = PublishFirstFailed(comm, comm.acknowledged);
  return absl::OkStatus();
}

}  // namespace pcomm::mpi_internal
