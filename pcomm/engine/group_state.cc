// The groups of handles.h.

#include "pcomm/engine/group_state.h"

#include <memory>
#include <utility>
#include <vector>

#include "pcomm/base/status_macros.h"
#include "pcomm/engine/handle_checks.h"
#include "pcomm/engine/handles.h"

namespace pcomm::internal {
namespace {

Handle<GroupState> NewGroup(std::shared_ptr<Engine> engine, Roster roster) {
  return Handle<GroupState>(new GroupState{
      std::move(engine), std::make_shared<const Roster>(std::move(roster))});
}

// The n-th group of one kind on one member is the n-th on all.
absl::StatusOr<Handle<GroupState>> Offspring(GroupState& parent,
                                             const Roster& roster,
                                             std::string_view purpose) {
  const Call call(*parent.engine);
  PCOMM_RETURN_IF_ERROR(parent.engine->status());
  const uint64_t serial = parent.offspring[DeriveId(roster.id(), purpose)]++;
  return NewGroup(parent.engine, roster.Derive(purpose, serial));
}

}  // namespace

Handle<GroupState> NewWorld(std::shared_ptr<Engine> engine) {
  Roster roster = Roster::OfJob(engine->rank(), engine->size());
  return NewGroup(std::move(engine), std::move(roster));
}

absl::StatusOr<Handle<GroupState>> NewSubgroup(GroupState* parent,
                                               std::span<const Rank> members) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(parent));
  std::vector<int> places;
  places.reserve(members.size());
  for (const Rank member : members) places.push_back(member.value());
  PCOMM_ASSIGN_OR_RETURN(const Roster roster, parent->roster->Select(places));
  return Offspring(*parent, roster, "subgroup");
}

absl::StatusOr<Handle<GroupState>> NewHostGroup(GroupState* parent) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(parent));
  const Engine& engine = *parent->engine;
  std::vector<int> places;
  for (int place = 0; place < parent->roster->size(); ++place) {
    if (engine.HostOf(parent->roster->RankAt(place)) ==
        engine.HostOf(engine.rank())) {
      places.push_back(place);
    }
  }
  PCOMM_ASSIGN_OR_RETURN(const Roster roster, parent->roster->Select(places));
  return Offspring(*parent, roster, "host");
}

absl::StatusOr<Handle<GroupState>> NewTwin(GroupState* parent,
                                           std::string_view purpose) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(parent));
  return Offspring(*parent, *parent->roster, purpose);
}

void HandleDeleter::operator()(GroupState* group) const {
  if (group->engine->inherited()) return;
  const std::unique_ptr<GroupState> owned(group);
  group->attachment.reset();
  const Call call(*group->engine);
  group->engine->inbound().DropOffers(group->roster->id());
}

int RankIn(const GroupState* group) {
  return group == nullptr ? -1 : group->roster->own_place();
}

int SizeOf(const GroupState* group) {
  return group == nullptr ? 0 : group->roster->size();
}

absl::StatusOr<int> HostOf(const GroupState* group, int place) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  PCOMM_ASSIGN_OR_RETURN(const int rank, group->roster->CheckedRankAt(place));
  return group->engine->HostOf(rank);
}

absl::StatusOr<std::string_view> NameOfCarrier(const GroupState* group,
                                               int place) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  PCOMM_ASSIGN_OR_RETURN(const int peer, group->roster->CheckedRankAt(place));
  Engine& engine = *group->engine;
  const Call call(engine);
  PCOMM_RETURN_IF_ERROR(engine.status());
  return engine.links().CarrierTo(peer).NameOfLink(peer);
}

absl::Status Revoke(GroupState& group, const absl::Status& cause) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(&group));
  const Call call(*group.engine);
  return group.engine->Revoke(*group.roster, cause);
}

void* AttachmentOf(GroupState& group,
                   absl::FunctionRef<std::shared_ptr<void>()> make) {
  std::call_once(group.attached, [&] { group.attachment = make(); });
  return group.attachment.get();
}

}  // namespace pcomm::internal
