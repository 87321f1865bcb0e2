#include "pcomm/core/group.h"

#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/states.h"
#include "pcomm/peer/group_kind.h"
#include "pcomm/peer/rank_map.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::internal {
namespace {

absl::StatusOr<Handle<GroupState>> NewChild(
    GroupState* parent, std::shared_ptr<const RankMap> members,
    std::string_view purpose, GroupKind kind) {
  PCOMM_ENTER(call, parent);
  PCOMM_RETURN_IF_ERROR(call->status());
  return Handle<GroupState>(
      new GroupState{{parent->runtime},
                     call->groups().MakeChild(
                         *parent->record, std::move(members), purpose, kind)});
}

absl::StatusOr<Handle<GroupState>> NewSelection(
    GroupState* parent, std::span<const int> group_ranks,
    std::string_view purpose, GroupKind kind) {
  PCOMM_ASSIGN_OR_RETURN(RankMap members,
                         parent->record->members().Select(group_ranks));
  return NewChild(parent, std::make_shared<const RankMap>(std::move(members)),
                  purpose, kind);
}

}  // namespace

void Drop(GroupState* group) {
  if (group->runtime->inherited()) return;
  // The attachment has handles of its own, which take the lock as they go.
  group->attachment.reset();
  Call call(*group->runtime);
  call.Outlast(group->runtime);
  call->groups().Drop(*group->record);
  delete group;
  call->progress().Scrub();
}

const Runtime* JobOf(const GroupState* group) {
  return group == nullptr ? nullptr : group->runtime.get();
}

uint64_t IdOf(const GroupState& group) { return group.record->id(); }

int RankIn(const GroupState* group) {
  return group == nullptr ? -1 : group->record->members().own_group_rank();
}

int SizeOf(const GroupState* group) {
  return group == nullptr ? 0 : group->record->members().size();
}

absl::StatusOr<int> HostOf(const GroupState* group, Rank member) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(group));
  PCOMM_ASSIGN_OR_RETURN(const int rank, group->JobRankOf(member));
  return group->runtime->HostOf(rank);
}

absl::StatusOr<std::vector<int>> HostsOf(const GroupState* group) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(group));
  const RankMap& members = group->record->members();
  std::vector<int> hosts(members.size());
  for (int rank = 0; rank < members.size(); ++rank) {
    hosts[rank] = group->runtime->HostOf(members.JobRankOf(rank));
  }
  return hosts;
}

absl::StatusOr<std::string_view> NameOfCarrier(const GroupState* group,
                                               Rank member) {
  PCOMM_ENTER(call, group);
  PCOMM_ASSIGN_OR_RETURN(const int peer, group->JobRankOf(member));
  PCOMM_RETURN_IF_ERROR(call->status());
  return call->peers().CarrierTo(peer).NameOfLink(peer);
}

absl::StatusOr<Handle<GroupState>> NewSubgroup(GroupState* parent,
                                               std::span<const Rank> members,
                                               GroupKind kind,
                                               std::string_view purpose) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(parent));
  std::vector<int> group_ranks;
  group_ranks.reserve(members.size());
  for (const Rank member : members) group_ranks.push_back(member.value());
  return NewSelection(parent, group_ranks, purpose, kind);
}

absl::StatusOr<Handle<GroupState>> NewHostGroup(GroupState* parent) {
  PCOMM_ASSIGN_OR_RETURN(const std::vector<int> hosts, HostsOf(parent));
  std::vector<int> group_ranks;
  for (int rank = 0; rank < SizeOf(parent); ++rank) {
    if (hosts[rank] == hosts[RankIn(parent)]) group_ranks.push_back(rank);
  }
  return NewSelection(parent, group_ranks, "host", GroupKind::kUser);
}

absl::StatusOr<Handle<GroupState>> NewTwin(GroupState* parent,
                                           std::string_view purpose,
                                           GroupKind kind) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(parent));
  return NewChild(parent, parent->record->shared_members(), purpose, kind);
}

void Succeed(GroupState& group, GroupState& successor) {
  const Call call(*group.runtime);
  call->groups().Succeed(*group.record, *successor.record);
}

absl::Status Revoke(GroupState& group, const absl::Status& cause,
                    RevocationScope scope) {
  PCOMM_ENTER(call, &group);
  // Another rank's cause may be on its way, and this one only its consequence.
  call->progress().Advance(Poll::kFull);
  call->groups().Revoke(*group.record, cause, scope);
  return group.record->revocation();
}

bool IsRevoked(GroupState& group) {
  if (group.runtime->inherited()) return false;
  const Call call(*group.runtime);
  call->progress().Advance(Poll::kFull);
  return !group.record->revocation().ok();
}

std::vector<Rank> GoneMembers(GroupState& group) {
  if (group.runtime->inherited()) return {};
  const Call call(*group.runtime);
  // Only a contact's end is noticed.
  if (call->status().ok()) call->groups().ContactAll(*group.record);
  call->progress().Advance(Poll::kFull);
  std::vector<Rank> members;
  for (const int peer : call->groups().GoneAmong(*group.record))
    members.emplace_back(group.record->members().GroupRankOrNone(peer));
  return members;
}

void AcknowledgeFailures(GroupState& group, std::span<const Rank> members) {
  if (group.runtime->inherited()) return;
  const Call call(*group.runtime);
  for (const Rank member : members)
    group.record->acknowledged().push_back(
        group.record->members().JobRankOf(member.value()));
}

absl::Status Evict(GroupState& group, Rank member, const absl::Status& cause) {
  PCOMM_ENTER(call, &group);
  PCOMM_ASSIGN_OR_RETURN(const int peer, group.JobRankOf(member));
  // It may be this rank that has been away, and has been evicted for it.
  call->progress().Advance(Poll::kFull);
  PCOMM_RETURN_IF_ERROR(call->status());
  if (call->peers().IsGone(peer)) return absl::OkStatus();
  std::vector<int> witnesses(SizeOf(&group));
  for (int rank = 0; rank < SizeOf(&group); ++rank) {
    witnesses[rank] = group.record->members().JobRankOf(rank);
  }
  call->peers().Evict(peer, witnesses, cause);
  call->progress().Advance();
  return absl::OkStatus();
}

void NoteLeftAgreement(GroupState& group) { group.has_left_agreement = true; }

bool HasLeftAgreement(const GroupState& group) {
  return group.has_left_agreement;
}

void* AttachmentOf(GroupState& group,
                   absl::FunctionRef<std::shared_ptr<void>()> make) {
  if (void* const made = group.made_attachment.load(std::memory_order_acquire))
    return made;
  std::call_once(group.attached, [&] { group.attachment = make(); });
  group.made_attachment.store(group.attachment.get(),
                              std::memory_order_release);
  return group.attachment.get();
}

size_t BudgetLeft(const GroupState& group) {
  if (group.runtime->inherited()) return 0;
  Call call(*group.runtime);
  call.KeepQuiet();
  return call->budget().left() + call->shared_blocks().CountShelvedBytes() +
         call->p2p().CountHistoryBytes();
}

Nanos TimeIn(const GroupState& group) {
  return group.runtime->platform().Now();
}

Nanos TimeLeft(const GroupState& group, const Deadline& deadline) {
  return group.runtime->progress().TimeLeft(deadline);
}

absl::Status CheckTimeLeft(const GroupState& group, const Deadline& deadline) {
  return group.runtime->progress().CheckTimeLeft(deadline);
}

void YieldIn(const GroupState& group) { group.runtime->platform().Yield(); }

}  // namespace pcomm::internal
