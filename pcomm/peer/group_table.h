#ifndef PCOMM_PEER_GROUP_TABLE_H_
#define PCOMM_PEER_GROUP_TABLE_H_

// The group table knows which groups a rank has made, dropped or only heard of,
// which are revoked, and which members have dropped them. It is the state
// machine of group_frames.h. All of it needs the job's lock,
// but for a record's id and members, which never change once it is made.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "pcomm/peer/group_frames.h"
#include "pcomm/peer/group_kind.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/peer/rank_map.h"

namespace pcomm::internal {

class GroupTable;

// A group's id is a multiple of this, so that the layers above can number a few
// kinds of traffic within it.
inline constexpr uint64_t kContextsPerGroup = 4;

class GroupRecord {
 public:
  uint64_t id() const { return id_; }
  GroupKind kind() const { return kind_; }
  const RankMap& members() const { return *members_; }
  const std::shared_ptr<const RankMap>& shared_members() const {
    return members_;
  }

  bool dropped() const { return state_ == State::kDropped; }

  // Returns OK, or the cause for which the group was revoked.
  const absl::Status& revocation() const { return revocation_; }
  const RevocationScope& revocation_scope() const { return revocation_scope_; }

  // Waits for any member have reported this many of the job's failures.
  size_t& failures_reported() { return failures_reported_; }

  // In a communicator those waits fail for as long as any member is gone that
  // is not among these ranks of the job.
  std::vector<int>& acknowledged() { return acknowledged_; }

 private:
  friend class GroupRef;
  friend class GroupTable;

  enum class State : uint8_t {
    kExpected,  // A peer has named it, and this rank may yet make it.
    kOpen,
    kDropped,  // Or this rank can no longer make it.
  };
  enum class Contact : uint8_t { kOpen, kDroppedButReceives, kDropped };

  GroupRecord(GroupTable& table, uint64_t id) : table_(table), id_(id) {}

  GroupTable& table_;
  const uint64_t id_;
  State state_ = State::kExpected;
  GroupKind kind_ = GroupKind::kUser;
  // It is null until the group is made.
  std::shared_ptr<const RankMap> members_;
  size_t references_ = 0;

  // A record holds a reference to its parent. Its lineage goes up as far as the
  // nearest anchor, which has no descent.
  GroupRecord* parent_ = nullptr;
  std::optional<Descent> descent_;
  absl::flat_hash_map<uint64_t, uint64_t> children_by_family_;
  Lineage expected_as_;

  absl::btree_map<int, Contact> contacts_;
  size_t open_contacts_ = 0;
  int last_open_contact_ = -1;  // It saves the fast path a look at the map.
  bool contacted_all_ = false;
  // While this is above zero, the contacts are not told of a drop.
  int notice_holds_ = 0;
  size_t failures_reported_ = 0;
  std::vector<int> acknowledged_;

  absl::Status revocation_;
  RevocationScope revocation_scope_;
  // This peer told of the revocation. If it fails, it may not have told all.
  std::optional<int> revoked_by_;
};

// Keeps a record in its table. It is made and destroyed under the job's lock.
class GroupRef {
 public:
  GroupRef() = default;
  explicit GroupRef(GroupRecord& record) : record_(&record) {
    ++record.references_;
  }
  GroupRef(GroupRef&& other) noexcept
      : record_(std::exchange(other.record_, nullptr)) {}
  GroupRef& operator=(GroupRef other) noexcept {
    std::swap(record_, other.record_);
    return *this;
  }
  ~GroupRef();

  GroupRecord* get() const { return record_; }
  GroupRecord& operator*() const { return *record_; }
  GroupRecord* operator->() const { return record_; }

 private:
  GroupRecord* record_ = nullptr;
};

// Returns the error of a wait for a member that has dropped the group.
absl::Status DroppedGroupError(int peer);

class GroupTable {
 public:
  // The table asks this of the layers above it.
  class Actions {
   public:
    // Sends GroupDropped behind all that this rank has sent in the group.
    virtual void SendDropped(int peer, uint64_t group) = 0;

    // Frees what waits in the group for a receiver that can no longer come.
    virtual void OnDropped(const GroupRecord& group) = 0;
    // Nothing more can come in the group, and no handle refers to it.
    virtual void OnForgotten(uint64_t group) = 0;
    // These two end the waits that have become hopeless.
    virtual void OnMemberDropped(const GroupRecord& group, int peer) = 0;
    virtual void OnRevoked(const GroupRecord& group) = 0;

   protected:
    ~Actions() = default;
  };

  // The world is open from here on, as a peer may name it in the first poll.
  GroupTable(PeerTable& peers, Actions& actions);

  // A group's life on this rank.

  // Call this only before the world is dropped.
  GroupRef World();

  // The n-th child that one member makes with these arguments is the n-th on
  // all members.
  GroupRef MakeChild(GroupRecord& parent,
                     std::shared_ptr<const RankMap> members,
                     std::string_view purpose, GroupKind kind);

  // Has `successor`, which all members are known to have made, take the place
  // of `group` among the ancestors. Shrinking again and again then builds no
  // chain of records.
  void Succeed(GroupRecord& group, GroupRecord& successor);

  void Drop(GroupRecord& group);

  // Between these two calls no contact is told of a drop, because a message of
  // this rank is still on its way to them through other ranks.
  void HoldNotices(GroupRecord& group) { ++group.notice_holds_; }
  void ReleaseNotices(GroupRecord& group);

  // Tells every member, unless the group was revoked that widely before.
  void Revoke(GroupRecord& group, const absl::Status& cause,
              RevocationScope scope);

  // Using a group.

  // Call this before sending to a member or waiting for it. It returns false if
  // that member is known to have dropped the group.
  bool Contact(GroupRecord& group, int peer) {
    return peer == group.last_open_contact_ || ContactSlowly(group, peer);
  }
  void ContactAll(GroupRecord& group);

  // Each returns OK, or why `peer` will send or take nothing more in the group.
  absl::Status CheckSender(const GroupRecord& group, int peer) const;
  absl::Status CheckReceiver(const GroupRecord& group, int peer) const;

  // A wait that any member could end fails once for each member that has
  // failed, as that may have been the one; and for good when no other is left.
  // `reported` counts the failures that the waiter has heard of.
  bool HasNewsOfAny(const GroupRecord& group, size_t reported) const;
  absl::Status ReportOfAny(const GroupRecord& group, size_t& reported) const;
  bool NoSenderIsLeft(const GroupRecord& group) const;

  // Returns the members that are gone, by their ranks in the job, in ascending
  // order.
  std::vector<int> GoneAmong(const GroupRecord& group) const;

  GroupRecord* Find(uint64_t id) const;
  bool IsDropped(uint64_t id) const {
    const GroupRecord* const group = Find(id);
    return group != nullptr && group->dropped();
  }

  Lineage LineageOf(const GroupRecord& group) const;

  // Returns the record of a group that a peer has named. It is a new one if
  // this rank has forgotten the group or has yet to make it.
  GroupRef Resolve(const Lineage& lineage);

  // These are the peers that this rank has told of any revocation.
  const absl::btree_set<int>& told() const { return told_; }

  size_t size() const { return records_.size(); }

  // Events.

  void On(int peer, const GroupFrame& frame);

  // A notice of a drop may also come through the link, behind the messages.
  enum class Route { kFrame, kBehindMessages };
  void On(int peer, const GroupDroppedFrame& frame, Route route);
  void OnLost(int peer);

 private:
  friend class GroupRef;

  void OnRevoke(int peer, const RevokeFrame& frame);

  GroupRecord& Emplace(uint64_t id);
  void NameInTrace(const GroupRecord& group) const;
  // Erases the record, and then its ancestors, as far as nothing needs them.
  void Collect(GroupRecord* group);
  void SetParent(GroupRecord& group, GroupRecord* parent);

  // Files an expected group under the next of its ancestors that this rank has
  // to make, or drops it if that can no longer happen.
  void Locate(GroupRecord& expected);
  // Locates anew what was filed under `parent`, for one child or for all.
  void Relocate(uint64_t parent, std::optional<uint64_t> child);

  bool ContactSlowly(GroupRecord& group, int peer);
  // Returns false if the peer was a contact before, or is gone.
  bool AddContact(GroupRecord& group, int peer, bool greet);
  void SendNotices(const GroupRecord& group);

  // Returns false if that is no news.
  bool MarkRevoked(GroupRecord& group, const absl::Status& cause,
                   RevocationScope scope);
  void InheritRevocation(GroupRecord& group);
  RevokeFrame RevocationOf(const GroupRecord& group) const;
  void TellOfRevocation(const GroupRecord& group);
  void RepeatIfTellerFailed(GroupRecord& group);

  size_t NextFailureAmong(const GroupRecord& group, size_t reported) const;

  PeerTable& peers_;
  Actions& actions_;
  absl::btree_map<uint64_t, std::unique_ptr<GroupRecord>> records_;
  // Each entry has an open group, its next child, and an expected descendant.
  absl::btree_set<std::tuple<uint64_t, uint64_t, uint64_t>> expected_;
  // These notices are said twice and have come once, by peer and group.
  absl::btree_map<std::pair<int, uint64_t>, Route> half_notices_;
  absl::btree_set<int> told_;
};

inline GroupRef::~GroupRef() {
  if (record_ != nullptr && --record_->references_ == 0) {
    record_->table_.Collect(record_);
  }
}

}  // namespace pcomm::internal

#endif  // PCOMM_PEER_GROUP_TABLE_H_
