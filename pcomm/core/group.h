// This is the untyped half of pcomm/group.h, and what higher layers need of a
// group besides.

#ifndef PCOMM_CORE_GROUP_H_
#define PCOMM_CORE_GROUP_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/rank.h"
#include "pcomm/core/handle.h"
#include "pcomm/peer/group_kind.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::internal {

struct GroupState;

// Fails the waits of the members that need this rank in the group, and frees
// what has come for it. What the group has opened works on.
void Drop(GroupState* group);

// Returns the job that the group belongs to, or null.
const Runtime* JobOf(const GroupState* group);

// Returns a number that names the group on every rank of the job.
uint64_t IdOf(const GroupState& group);

// These two return -1 and 0 for a null group.
int RankIn(const GroupState* group);
int SizeOf(const GroupState* group);

absl::StatusOr<int> HostOf(const GroupState* group, Rank member);

// Returns HostOf for each member.
absl::StatusOr<std::vector<int>> HostsOf(const GroupState* group);

absl::StatusOr<std::string_view> NameOfCarrier(const GroupState* group,
                                               Rank member);

// Making a group takes no message. Each member's n-th group with the same
// parent and arguments is the same group.

absl::StatusOr<Handle<GroupState>> NewSubgroup(
    GroupState* parent, std::span<const Rank> members,
    GroupKind kind = GroupKind::kUser, std::string_view purpose = "subgroup");

absl::StatusOr<Handle<GroupState>> NewHostGroup(GroupState* parent);

// Returns a group of the same members, as a name space for a higher layer.
absl::StatusOr<Handle<GroupState>> NewTwin(
    GroupState* parent, std::string_view purpose,
    GroupKind kind = GroupKind::kLibrary);

// Has `successor`, a twin that all living members are known to have made, take
// the place of `group` as an ancestor.
void Succeed(GroupState& group, GroupState& successor);

// Has the waits in the group fail with `cause` from now on, on every member,
// and does not wait. Returns the cause that holds on this rank, which is an
// earlier one if there was any.
absl::Status Revoke(GroupState& group, const absl::Status& cause,
                    RevocationScope scope = {});

// These two say what this rank has heard, after a look for news.
bool IsRevoked(GroupState& group);
std::vector<Rank> GoneMembers(GroupState& group);

// Lets a communicator's receives from any member wait again, although these
// members are gone.
void AcknowledgeFailures(GroupState& group, std::span<const Rank> members);

// Ends a member's part in the job, for all members of the group. It does not
// wait.
absl::Status Evict(GroupState& group, Rank member, const absl::Status& cause);

// These two keep whether this rank has dropped out of an agreement in the
// group, so that the other members go on without it.
void NoteLeftAgreement(GroupState& group);
bool HasLeftAgreement(const GroupState& group);

// Returns an object that a higher layer keeps with the group. It is made on
// first use.
void* AttachmentOf(GroupState& group,
                   absl::FunctionRef<std::shared_ptr<void>()> make);

// Returns how much of the memory budget is free, or only kept for reuse.
size_t BudgetLeft(const GroupState& group);

// These need no lock. They let a higher layer spread one deadline over long
// work.
Nanos TimeIn(const GroupState& group);
Nanos TimeLeft(const GroupState& group, const Deadline& deadline);
absl::Status CheckTimeLeft(const GroupState& group, const Deadline& deadline);

// Offers the core to another thread of the job.
void YieldIn(const GroupState& group);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_GROUP_H_
