#include "pcomm/core/wait_set.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/states.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/ready_list.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::internal {

// A set is ready when a member is, or when the rank has left.
struct WaitSetState final : HandleState, ReadyList {
  static constexpr std::string_view kName = "WaitSet";

  WaitSetState(const Call& call, const std::shared_ptr<Runtime>& owner)
      : HandleState{owner},
        ReadyList(call->progress().arming_fence()),
        peers(call->peers()) {}

  bool Ready() override {
    return !peers.own_status().ok() || ReadyList::Ready();
  }

  const PeerTable& peers;
};

namespace {

// Unlike a set, this looks at every target each time.
class AnyOf final : public Waitable {
 public:
  AnyOf(ArmingFence& fence, std::span<const WaitTarget> targets)
      : fence_(fence), targets_(targets) {}

  bool Ready() override {
    return std::ranges::any_of(targets_, [](WaitTarget target) {
      return target.waitable == nullptr || target.waitable->Ready();
    });
  }
  WaitDescription Describe() override {
    return targets_.front().waitable->Describe();
  }
  Arming Arm() override {
    for (const WaitTarget target : targets_) {
      if (target.waitable->Arm() == Arming::kNeedsFence) fence_.Pass();
    }
    return Arming::kMustPoll;
  }

 private:
  ArmingFence& fence_;
  std::span<const WaitTarget> targets_;
};

absl::Status EmptySetError() {
  return absl::FailedPreconditionError(
      "the WaitSet is empty, so it would wait for ever");
}

absl::StatusOr<std::optional<size_t>> SelectLocked(const Call& call,
                                                   WaitSetState& set,
                                                   const Deadline& deadline) {
  if (set.empty()) return EmptySetError();
  if (deadline.waits()) {
    PCOMM_RETURN_IF_ERROR(call->progress().Await(set, deadline));
  } else if (!call->progress().Check(set)) {
    // A plan advances in a callback.
    call->progress().RunCallback(Priority::kImmediate);
  }
  PCOMM_RETURN_IF_ERROR(call->status());
  const std::optional<size_t> key = set.TakeTurn();
  if (key || !deadline.waits()) return key;
  return absl::FailedPreconditionError(
      "every member's messages or loans are all held, so it would wait for "
      "ever; drop one, raise the depth, or call FeedOtherThreads");
}

}  // namespace

void Drop(WaitSetState* set) { DeleteLocked(set); }

absl::Status AddMember(Handle<WaitSetState>& set, WaitTarget member,
                       size_t key) {
  PCOMM_RETURN_IF_ERROR(CheckTarget(member));
  const Call call(**member.runtime);
  if (set == nullptr) set.reset(new WaitSetState(call, *member.runtime));
  if (set->runtime != *member.runtime) {
    return absl::InvalidArgumentError(
        "a WaitSet's members must all belong to one Job");
  }
  PCOMM_RETURN_IF_ERROR(CheckUnwatched(*member.waitable));
  set->Add(*member.waitable, key);
  return absl::OkStatus();
}

absl::Status RemoveMember(WaitSetState* set, WaitTarget member) {
  PCOMM_RETURN_IF_ERROR(CheckTarget(member));
  Call call(**member.runtime);
  call.KeepQuiet();
  if (set != nullptr && set->Remove(*member.waitable)) return absl::OkStatus();
  return absl::NotFoundError("it is not in the WaitSet");
}

absl::StatusOr<std::optional<size_t>> Select(WaitSetState* set,
                                             const Deadline& deadline) {
  if (set == nullptr) return EmptySetError();
  const NamedCall named(deadline, [&] {
    return CallFacts{"WaitSet::Wait", {set->runtime.get()}};
  });
  PCOMM_ENTER(call, set);
  call.KeepQuiet();
  absl::StatusOr<std::optional<size_t>> key =
      SelectLocked(call, *set, deadline);
  if (key.ok()) return key;
  return InContext(absl::StrCat("rank ", set->runtime->rank(), ", WaitSet"),
                   key.status());
}

WaitTarget WaitTargetOf(WaitSetState* set) {
  if (set == nullptr) return {};
  return {&set->runtime, set};
}

absl::StatusOr<bool> AwaitAny(JobState& job,
                              std::span<const WaitTarget> targets,
                              const Deadline& deadline) {
  PCOMM_ENTER(call, &job);
  call.KeepQuiet();
  AnyOf any(call->progress().arming_fence(), targets);
  if (!deadline.waits()) return call->progress().Check(any);
  if (targets.empty()) return EmptySetError();
  PCOMM_RETURN_IF_ERROR(call->progress().Await(any, deadline));
  return true;
}

void Idle(JobState& job) {
  if (job.runtime->inherited()) return;
  {
    Call call(*job.runtime);
    call.KeepQuiet();
    if (call->progress().RunCallback()) return;
  }
  job.runtime->progress().YieldIfCrowded();
}

void WakeWaiters(JobState& job) {
  if (!job.runtime->inherited()) const Call call(*job.runtime);
}

}  // namespace pcomm::internal
