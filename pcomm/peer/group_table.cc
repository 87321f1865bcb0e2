#include "pcomm/peer/group_table.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/overload.h"
#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/assertion.h"
#include "pcomm/base/stable_hash.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/status_on_wire.h"
#include "pcomm/base/wire.h"
#include "pcomm/peer/group_frames.h"
#include "pcomm/peer/group_kind.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/peer/rank_map.h"

namespace pcomm::internal {
namespace {

constexpr uint64_t kWorldId = 0;

// A lineage of this length still fits a frame, beside a revocation's cause.
constexpr size_t kLongestLineage = 48;

uint64_t IdOf(const Descent& descent) {
  return StableHash(ToWire(descent)) / kContextsPerGroup * kContextsPerGroup;
}

uint64_t FamilyOf(const GroupRecord& parent, const RankMap& members,
                  std::string_view purpose) {
  std::string text = ToWire(parent.id());
  WireWriter writer(text);
  writer.Write(purpose);
  if (&members != &parent.members()) {
    for (int group_rank = 0; group_rank < members.size(); ++group_rank) {
      writer.Write(members.JobRankOf(group_rank));
    }
  }
  return StableHash(text);
}

}  // namespace

absl::Status DroppedGroupError(int peer) {
  return absl::AbortedError(
      absl::StrCat("rank ", peer, " has dropped the group"));
}

GroupTable::GroupTable(PeerTable& peers, Actions& actions)
    : peers_(peers), actions_(actions) {
  GroupRecord& world = Emplace(kWorldId);
  world.state_ = GroupRecord::State::kOpen;
  world.members_ = std::make_shared<const RankMap>(
      RankMap::OfJob(peers.rank(), peers.size()));
  NameInTrace(world);
}

void GroupTable::NameInTrace(const GroupRecord& group) const {
  if (Tracer* const tracer = peers_.telemetry().tracer()) {
    tracer->NameGroup(group.id(), group.members().Describe(),
                      IsProgramsOwn(group.kind()));
  }
}

GroupRecord* GroupTable::Find(uint64_t id) const {
  const auto found = records_.find(id);
  return found == records_.end() ? nullptr : found->second.get();
}

GroupRecord& GroupTable::Emplace(uint64_t id) {
  std::unique_ptr<GroupRecord>& record = records_[id];
  if (record == nullptr) record = absl::WrapUnique(new GroupRecord(*this, id));
  return *record;
}

void GroupTable::Collect(GroupRecord* group) {
  while (group != nullptr && group->dropped() && group->references_ == 0 &&
         group->open_contacts_ == 0) {
    GroupRecord* const parent = group->parent_;
    const uint64_t id = group->id();
    actions_.OnForgotten(id);
    records_.erase(id);
    if (parent != nullptr) --parent->references_;
    group = parent;
  }
}

void GroupTable::SetParent(GroupRecord& group, GroupRecord* parent) {
  if (parent != nullptr) ++parent->references_;
  if (GroupRecord* const former = std::exchange(group.parent_, parent)) {
    --former->references_;
    Collect(former);
  }
  InheritRevocation(group);
}

GroupRef GroupTable::World() { return GroupRef(*records_.at(kWorldId)); }

GroupRef GroupTable::MakeChild(GroupRecord& parent,
                               std::shared_ptr<const RankMap> members,
                               std::string_view purpose, GroupKind kind) {
  const uint64_t family = FamilyOf(parent, *members, purpose);
  const Descent descent = {family, parent.children_by_family_[family]++};
  GroupRef child(Emplace(IdOf(descent)));
  child->state_ = GroupRecord::State::kOpen;
  child->kind_ = kind;
  child->members_ = std::move(members);
  child->descent_ = descent;
  child->expected_as_ = {};
  NameInTrace(*child);
  SetParent(*child, &parent);
  RepeatIfTellerFailed(*child);
  Relocate(parent.id(), child->id());
  return child;
}

void GroupTable::Succeed(GroupRecord& group, GroupRecord& successor) {
  // A group that came out of Shrink is the child of an earlier successor.
  GroupRecord* parent = group.parent_;
  if (parent != nullptr && parent->kind_ == GroupKind::kLibrary &&
      !parent->descent_) {
    parent = parent->parent_;
  }
  successor.descent_.reset();
  successor.kind_ = GroupKind::kLibrary;
  SetParent(successor, parent);
}

void GroupTable::Drop(GroupRecord& group) {
  PCOMM_ASSERT(!group.dropped());
  const GroupRef alive(group);
  group.state_ = GroupRecord::State::kDropped;
  group.children_by_family_ = {};
  group.expected_as_ = {};
  actions_.OnDropped(group);
  if (group.notice_holds_ == 0) SendNotices(group);
  Relocate(group.id(), std::nullopt);
}

void GroupTable::ReleaseNotices(GroupRecord& group) {
  PCOMM_ASSERT(group.notice_holds_ > 0);
  if (--group.notice_holds_ == 0 && group.dropped()) SendNotices(group);
}

void GroupTable::SendNotices(const GroupRecord& group) {
  for (const auto& [peer, contact] : group.contacts_) {
    // The notice could overtake another rank's revocation, and hide the cause.
    if (contact == GroupRecord::Contact::kOpen && !group.revocation_.ok())
      peers_.Send(peer, Protocol::kGroup, GroupFrame(RevocationOf(group)));
    actions_.SendDropped(peer, group.id());
  }
}

Lineage GroupTable::LineageOf(const GroupRecord& group) const {
  Lineage lineage;
  const GroupRecord* ancestor = &group;
  for (; ancestor->descent_ && lineage.descents.size() < kLongestLineage;
       ancestor = ancestor->parent_) {
    lineage.descents.push_back(*ancestor->descent_);
  }
  std::ranges::reverse(lineage.descents);
  lineage.ancestor = ancestor->id();
  lineage.anchored = ancestor->descent_ ? 0 : 1;
  return lineage;
}

GroupRef GroupTable::Resolve(const Lineage& lineage) {
  const uint64_t id = lineage.descents.empty() ? lineage.ancestor
                                               : IdOf(lineage.descents.back());
  if (GroupRecord* const known = Find(id)) return GroupRef(*known);
  GroupRef group(Emplace(id));
  group->expected_as_ = lineage;
  Locate(*group);
  return group;
}

void GroupTable::Locate(GroupRecord& expected) {
  const Lineage& lineage = expected.expected_as_;
  // The nearest ancestor that this rank has made knows whether the next
  // generation is still to come.
  for (size_t step = lineage.descents.size(); step-- > 0;) {
    const GroupRecord* const ancestor =
        Find(step == 0 ? lineage.ancestor : IdOf(lineage.descents[step - 1]));
    if (ancestor == nullptr ||
        ancestor->state_ == GroupRecord::State::kExpected) {
      continue;
    }
    const Descent next = lineage.descents[step];
    const auto made = ancestor->children_by_family_.find(next.family);
    if (ancestor->dropped() || (made != ancestor->children_by_family_.end() &&
                                next.serial < made->second)) {
      return Drop(expected);
    }
    expected_.insert({ancestor->id(), IdOf(next), expected.id()});
    return;
  }
  if (lineage.anchored != 0) Drop(expected);
}

void GroupTable::Relocate(uint64_t parent, std::optional<uint64_t> child) {
  std::vector<uint64_t> descendants;
  const uint64_t last = child.value_or(UINT64_MAX);
  for (auto at = expected_.lower_bound({parent, child.value_or(0), 0});
       at != expected_.end() && std::get<0>(*at) == parent &&
       std::get<1>(*at) <= last;
       at = expected_.erase(at)) {
    descendants.push_back(std::get<2>(*at));
  }
  for (const uint64_t id : descendants) {
    GroupRecord* const group = Find(id);
    if (group != nullptr && group->state_ == GroupRecord::State::kExpected) {
      Locate(*group);
    }
  }
}

bool GroupTable::AddContact(GroupRecord& group, int peer, bool greet) {
  if (peers_.IsGone(peer) ||
      !group.contacts_.emplace(peer, GroupRecord::Contact::kOpen).second) {
    return false;
  }
  ++group.open_contacts_;
  if (greet)
    peers_.Send(peer, Protocol::kGroup,
                GroupFrame(GroupHelloFrame{LineageOf(group)}));
  if (group.dropped() && group.notice_holds_ == 0) {
    actions_.SendDropped(peer, group.id());
  }
  return true;
}

bool GroupTable::ContactSlowly(GroupRecord& group, int peer) {
  const auto known = group.contacts_.find(peer);
  if (known == group.contacts_.end()) {
    AddContact(group, peer, /*greet=*/true);
  } else if (known->second != GroupRecord::Contact::kOpen) {
    return false;
  }
  group.last_open_contact_ = peer;
  return true;
}

void GroupTable::ContactAll(GroupRecord& group) {
  if (std::exchange(group.contacted_all_, true)) return;
  const RankMap& members = group.members();
  for (int group_rank = 0; group_rank < members.size(); ++group_rank) {
    if (group_rank == members.own_group_rank()) continue;
    AddContact(group, members.JobRankOf(group_rank), /*greet=*/true);
  }
}

void GroupTable::On(int peer, const GroupFrame& frame) {
  std::visit(absl::Overload(
                 [&](const GroupHelloFrame& hello) {
                   AddContact(*Resolve(hello.group), peer, /*greet=*/false);
                 },
                 [&](const GroupDroppedFrame& dropped) {
                   On(peer, dropped, Route::kFrame);
                 },
                 [&](const RevokeFrame& revoke) { OnRevoke(peer, revoke); }),
             frame);
}

void GroupTable::On(int peer, const GroupDroppedFrame& frame, Route route) {
  if (frame.said_twice != 0) {
    const auto [half, is_first] =
        half_notices_.emplace(std::pair(peer, frame.group), route);
    if (is_first || half->second == route) return;
    half_notices_.erase(half);
  }
  GroupRecord* const found = Find(frame.group);
  if (found == nullptr) return;
  const GroupRef group(*found);
  const auto contact = group->contacts_.find(peer);
  if (contact == group->contacts_.end() ||
      contact->second != GroupRecord::Contact::kOpen) {
    return;
  }
  contact->second = frame.still_receives != 0
                        ? GroupRecord::Contact::kDroppedButReceives
                        : GroupRecord::Contact::kDropped;
  --group->open_contacts_;
  group->last_open_contact_ = -1;
  actions_.OnMemberDropped(*group, peer);
}

void GroupTable::OnLost(int peer) {
  half_notices_.erase(half_notices_.lower_bound({peer, 0}),
                      half_notices_.lower_bound({peer + 1, 0}));
  std::vector<GroupRef> groups;
  groups.reserve(records_.size());
  for (const auto& [id, group] : records_) groups.emplace_back(*group);
  for (const GroupRef& group : groups) {
    const auto contact = group->contacts_.extract(peer);
    if (!contact.empty() && contact.mapped() == GroupRecord::Contact::kOpen) {
      --group->open_contacts_;
    }
    RepeatIfTellerFailed(*group);
  }
}

absl::Status GroupTable::CheckSender(const GroupRecord& group, int peer) const {
  PCOMM_RETURN_IF_ERROR(peers_.StatusOf(peer));
  if (group.open_contacts_ == group.contacts_.size()) return absl::OkStatus();
  const auto contact = group.contacts_.find(peer);
  const bool is_open = contact == group.contacts_.end() ||
                       contact->second == GroupRecord::Contact::kOpen;
  return is_open ? absl::OkStatus() : DroppedGroupError(peer);
}

absl::Status GroupTable::CheckReceiver(const GroupRecord& group,
                                       int peer) const {
  const auto contact = group.contacts_.find(peer);
  if (contact != group.contacts_.end() &&
      contact->second == GroupRecord::Contact::kDroppedButReceives) {
    return peers_.StatusOf(peer);
  }
  return CheckSender(group, peer);
}

size_t GroupTable::NextFailureAmong(const GroupRecord& group,
                                    size_t reported) const {
  const std::span<const int> failed = peers_.failed();
  while (reported < failed.size() &&
         !group.members().GroupRankOf(failed[reported])) {
    ++reported;
  }
  return reported;
}

bool GroupTable::NoSenderIsLeft(const GroupRecord& group) const {
  const RankMap& members = group.members();
  const size_t most_gone =
      peers_.gone_count() + group.contacts_.size() - group.open_contacts_;
  if (members.size() == 1 || std::cmp_less(most_gone, members.size() - 1)) {
    return false;
  }
  for (int group_rank = 0; group_rank < members.size(); ++group_rank) {
    if (group_rank != members.own_group_rank() &&
        CheckSender(group, members.JobRankOf(group_rank)).ok()) {
      return false;
    }
  }
  return true;
}

std::vector<int> GroupTable::GoneAmong(const GroupRecord& group) const {
  std::vector<int> gone = peers_.ListGone();
  std::erase_if(gone,
                [&](int peer) { return !group.members().GroupRankOf(peer); });
  return gone;
}

bool GroupTable::HasNewsOfAny(const GroupRecord& group, size_t reported) const {
  return NextFailureAmong(group, reported) < peers_.failed().size() ||
         NoSenderIsLeft(group);
}

absl::Status GroupTable::ReportOfAny(const GroupRecord& group,
                                     size_t& reported) const {
  if (group.kind() == GroupKind::kCommunicator) {
    if (peers_.gone_count() == 0) return absl::OkStatus();
    for (const int peer : GoneAmong(group)) {
      if (std::ranges::count(group.acknowledged_, peer) == 0)
        return peers_.StatusOf(peer);
    }
    return absl::OkStatus();
  }
  reported = NextFailureAmong(group, reported);
  if (reported < peers_.failed().size()) {
    return peers_.StatusOf(peers_.failed()[reported++]);
  }
  if (!NoSenderIsLeft(group)) return absl::OkStatus();
  if (group.open_contacts_ == group.contacts_.size()) {
    return absl::UnavailableError("every other rank has left or failed");
  }
  return absl::AbortedError(
      "every other member has dropped the group, left or failed");
}

void GroupTable::Revoke(GroupRecord& group, const absl::Status& cause,
                        RevocationScope scope) {
  if (MarkRevoked(group, cause, scope)) TellOfRevocation(group);
}

void GroupTable::OnRevoke(int peer, const RevokeFrame& frame) {
  const GroupRef group = Resolve(frame.group);
  if (MarkRevoked(*group, frame.cause.ToError(),
                  {frame.with_subgroups != 0, frame.with_transfers != 0})) {
    group->revoked_by_ = peer;
  }
}

bool GroupTable::MarkRevoked(GroupRecord& group, const absl::Status& cause,
                             RevocationScope scope) {
  const RevocationScope before = group.revocation_scope_;
  const RevocationScope after = {before.subgroups || scope.subgroups,
                                 before.transfers || scope.transfers};
  if (!group.revocation_.ok() && after == before) return false;
  group.revocation_.Update(cause);
  group.revocation_scope_ = after;
  actions_.OnRevoked(group);
  if (!after.subgroups && group.kind_ != GroupKind::kCommunicator) return true;

  // Every member hears of the revocation, so each finds its own subgroups.
  std::vector<GroupRef> children;
  for (const auto& [id, record] : records_) {
    if (record->parent_ == &group) children.emplace_back(*record);
  }
  for (const GroupRef& child : children) InheritRevocation(*child);
  return true;
}

void GroupTable::InheritRevocation(GroupRecord& group) {
  const GroupRecord* const parent = group.parent_;
  if (parent == nullptr || parent->revocation_.ok() ||
      group.kind_ == GroupKind::kRecovery)
    return;
  if (parent->revocation_scope_.subgroups ||
      (parent->kind_ == GroupKind::kCommunicator &&
       group.kind_ == GroupKind::kLibrary)) {
    MarkRevoked(
        group, parent->revocation_,
        {.subgroups = true, .transfers = parent->revocation_scope_.transfers});
  }
}

RevokeFrame GroupTable::RevocationOf(const GroupRecord& group) const {
  return {LineageOf(group), group.revocation_scope_.subgroups,
          group.revocation_scope_.transfers,
          StatusOnWire::Of(group.revocation_)};
}

void GroupTable::TellOfRevocation(const GroupRecord& group) {
  const RevokeFrame frame = RevocationOf(group);
  const RankMap& members = group.members();
  for (int group_rank = 0; group_rank < members.size(); ++group_rank) {
    if (group_rank == members.own_group_rank()) continue;
    peers_.Send(members.JobRankOf(group_rank), Protocol::kGroup,
                GroupFrame(frame));
    told_.insert(members.JobRankOf(group_rank));
  }
}

void GroupTable::RepeatIfTellerFailed(GroupRecord& group) {
  if (group.members_ != nullptr && group.revoked_by_ &&
      peers_.HasFailed(*group.revoked_by_)) {
    group.revoked_by_.reset();
    TellOfRevocation(group);
  }
}

}  // namespace pcomm::internal
