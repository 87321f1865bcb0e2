// The groups of handles.h.

#include "pcomm/core/group.h"

#include <memory>
#include <utility>
#include <vector>

#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle_checks.h"
#include "pcomm/core/handles.h"

namespace pcomm::internal {
namespace {

absl::StatusOr<Handle<GroupState>> Offspring(
    GroupState& parent, std::shared_ptr<const RankMap> members,
    std::string_view purpose, GroupKind kind) {
  Engine& engine = *parent.engine;
  const Call call(engine);
  PCOMM_RETURN_IF_ERROR(engine.status());
  return Handle<GroupState>(new GroupState{
      parent.engine, engine.groups().MakeChild(
                         *parent.record, std::move(members), purpose, kind)});
}

}  // namespace

Handle<GroupState> NewWorld(std::shared_ptr<Engine> engine) {
  const MutexLock lock(engine->mutex());
  return Handle<GroupState>(
      new GroupState{engine, engine->groups().MakeWorld(RankMap::OfJob(
                                 engine->rank(), engine->size()))});
}

absl::StatusOr<Handle<GroupState>> NewSubgroup(GroupState* parent,
                                               std::span<const Rank> members) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(parent));
  std::vector<int> group_ranks;
  group_ranks.reserve(members.size());
  for (const Rank member : members) group_ranks.push_back(member.value());
  PCOMM_ASSIGN_OR_RETURN(const RankMap rank_map,
                         parent->record->members().Select(group_ranks));
  return Offspring(*parent, std::make_shared<const RankMap>(rank_map),
                   "subgroup", GroupKind::kUser);
}

absl::StatusOr<Handle<GroupState>> NewHostGroup(GroupState* parent) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(parent));
  const Engine& engine = *parent->engine;
  std::vector<int> group_ranks;
  for (int group_rank = 0; group_rank < parent->record->members().size();
       ++group_rank) {
    if (engine.HostOf(parent->record->members().JobRankOf(group_rank)) ==
        engine.HostOf(engine.rank())) {
      group_ranks.push_back(group_rank);
    }
  }
  PCOMM_ASSIGN_OR_RETURN(const RankMap rank_map,
                         parent->record->members().Select(group_ranks));
  return Offspring(*parent, std::make_shared<const RankMap>(rank_map), "host",
                   GroupKind::kUser);
}

absl::StatusOr<Handle<GroupState>> NewTwin(GroupState* parent,
                                           std::string_view purpose) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(parent));
  return Offspring(*parent, parent->record->shared_members(), purpose,
                   GroupKind::kLibrary);
}

void HandleDeleter::operator()(GroupState* group) const {
  if (group->engine->inherited()) return;
  group->attachment.reset();
  Call call(*group->engine);
  call.Outlast(group->engine);
  group->engine->groups().Drop(*group->record);
  group->engine->progress().WakeSleepers();
  delete group;
}

int RankIn(const GroupState* group) {
  return group == nullptr ? -1 : group->record->members().own_group_rank();
}

int SizeOf(const GroupState* group) {
  return group == nullptr ? 0 : group->record->members().size();
}

absl::StatusOr<int> HostOf(const GroupState* group, int group_rank) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  PCOMM_ASSIGN_OR_RETURN(const int rank,
                         group->record->members().CheckedJobRankOf(group_rank));
  return group->engine->HostOf(rank);
}

absl::StatusOr<std::string_view> NameOfCarrier(const GroupState* group,
                                               int group_rank) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  PCOMM_ASSIGN_OR_RETURN(const int peer,
                         group->record->members().CheckedJobRankOf(group_rank));
  Engine& engine = *group->engine;
  const Call call(engine);
  PCOMM_RETURN_IF_ERROR(engine.status());
  return engine.peers().CarrierTo(peer).NameOfLink(peer);
}

absl::Status Revoke(GroupState& group, const absl::Status& cause) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(&group));
  const Call call(*group.engine);
  // Another rank's cause may be on its way, and this one only its consequence.
  group.engine->progress().Advance(Poll::kFull);
  group.engine->groups().Revoke(*group.record, cause, RevocationScope::kGroup);
  group.engine->progress().WakeSleepers();
  return group.record->revocation();
}

void* AttachmentOf(GroupState& group,
                   absl::FunctionRef<std::shared_ptr<void>()> make) {
  std::call_once(group.attached, [&] { group.attachment = make(); });
  return group.attachment.get();
}

}  // namespace pcomm::internal
