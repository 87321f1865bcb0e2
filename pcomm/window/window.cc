#include "pcomm/window/window.h"

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "absl/base/optimization.h"
#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/fence.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/await.h"
#include "pcomm/core/group.h"

namespace pcomm::window_internal {
namespace {

[[gnu::cold]] absl::Status OutsideError(int target, size_t size,
                                        const std::optional<Reach>& reach) {
  return absl::OutOfRangeError(absl::StrCat(
      "the access reaches ",
      reach ? absl::StrCat("from byte ", reach->first, " to ", reach->end)
            : "beyond any memory",
      ", but the window has ", size, " bytes at rank ", target));
}

}  // namespace

Window::Window(internal::Handle<GroupState> group, Source source, Parts parts,
               FindCombiner find_combiner)
    : group_(std::move(group)),
      source_(source),
      parts_(std::move(parts)),
      guards_(*group_, parts_.neighbours, parts_.guards, find_combiner),
      expected_posts_(parts_.of_members.size()) {}

absl::StatusOr<std::unique_ptr<Window>> Window::Open(GroupState& parent,
                                                     const Offer& offer,
                                                     FindCombiner find_combiner,
                                                     const Deadline& deadline) {
  // In this kind of group, a member that has closed the window sooner does not
  // end the standing receives of the others.
  PCOMM_ASSIGN_OR_RETURN(
      internal::Handle<GroupState> group,
      NewTwin(&parent, "window", internal::GroupKind::kCommunicator));
  PCOMM_ASSIGN_OR_RETURN(Parts parts, GatherParts(*group, offer, deadline));
  auto window = absl::WrapUnique(new Window(std::move(group), offer.source,
                                            std::move(parts), find_combiner));
  if (window->parts_.neighbours.size() == window->parts_.of_members.size())
    return window;
  const Part& own = window->PartOf(RankIn(&parent));
  if (own.size > 0) {
    PCOMM_RETURN_IF_ERROR(
        window->Checked(window->attachments_.Attach({own.address, own.size})));
  }
  absl::StatusOr<std::unique_ptr<Messenger>> messenger =
      Messenger::Open({*window->group_, window->guards_, window->attachments_,
                       own.address, find_combiner});
  PCOMM_RETURN_IF_ERROR(window->Checked(messenger.status()));
  window->messenger_ = *std::move(messenger);
  return window;
}

absl::Status Window::Close(const Deadline& deadline) {
  // A record that came later could change a guard in memory that is freed.
  const absl::Status status = FlushAndMeet(Reached::kSilence, deadline);
  if (parts_.host_memory != nullptr && status.ok())
    NoteUnused(*parts_.host_memory);
  return status;
}

// Accesses.

inline absl::Status Window::CheckRange(const Access& access) const {
  const Place& place = access.place;
  if (source_ == Source::kAttached) {
    // Any other target checks for itself.
    return !guards_.IsNeighbour(access.target) ||
                   attachments_.Cover(place.In(nullptr))
               ? absl::OkStatus()
               : NotAttachedError(access.target, place.offset, place.size);
  }
  const size_t size = PartOf(access.target).size;
  const std::optional<Reach> reach = ReachOf(place);
  return ABSL_PREDICT_TRUE(reach && reach->first >= 0 &&
                           std::cmp_less_equal(reach->end, size))
             ? absl::OkStatus()
             : OutsideError(access.target, size, reach);
}

absl::Status Window::Begin(const Access& access,
                           const std::shared_ptr<Completion>& completion,
                           const Deadline& deadline) {
  PCOMM_RETURN_IF_ERROR(CheckRange(access));
  if (guards_.IsNeighbour(access.target)) {
    return Checked(guards_.Apply(
        access, access.place.In(PartOf(access.target).address), deadline));
  }
  CountCall();
  return Checked(messenger_->Issue(access, completion, deadline));
}

absl::StatusOr<std::shared_ptr<Completion>> Window::Start(
    const Access& access, const Deadline& deadline) {
  const bool is_direct = guards_.IsNeighbour(access.target);
  if (is_direct) CountCall();
  auto completion = is_direct ? nullptr : std::make_shared<Completion>();
  PCOMM_RETURN_IF_ERROR(Begin(access, completion, deadline));
  if (is_direct || !completion->has_ended()) return completion;
  PCOMM_RETURN_IF_ERROR(completion->status());
  return nullptr;
}

void Window::Synchronize() {
  internal::FullFence();
  // A rank that polls its own part has to serve the access that it waits for.
  messenger_ != nullptr ? AdvanceInPassing(*group_) : CountCall();
}

absl::Status Window::Fence(const Deadline& deadline) {
  return FlushAndMeet(Reached::kTarget, deadline);
}

absl::Status Window::FlushAndMeet(Reached reached, const Deadline& deadline) {
  absl::Status flushed = Flush(std::nullopt, reached, deadline);
  if (flushed.ok() || absl::IsOutOfRange(flushed))
    PCOMM_RETURN_IF_ERROR(Checked(Meet(*group_, deadline)));
  return flushed;
}

// Locks.

absl::Status Window::Lock(int target, LockMode mode, const Deadline& deadline) {
  return Checked(guards_.IsNeighbour(target)
                     ? guards_.Lock(target, mode, deadline)
                     : messenger_->Lock(target, mode, deadline));
}

// Locks are granted in the order of the requests. So two ranks that took these
// in different orders could each queue behind an exclusive request that waits
// for the other.
absl::Status Window::LockAll(const Deadline& deadline) {
  for (int member = 0; member < SizeOf(group_.get()); ++member)
    PCOMM_RETURN_IF_ERROR(Lock(member, LockMode::kShared, deadline));
  return absl::OkStatus();
}

absl::Status Window::Unlock(std::optional<int> target, LockMode mode,
                            const Deadline& deadline) {
  const int last = target.value_or(SizeOf(group_.get()) - 1);
  for (int member = target.value_or(0); member <= last; ++member)
    PCOMM_RETURN_IF_ERROR(Checked(Release(member, mode, deadline)));
  if (!target || !guards_.IsNeighbour(*target))
    return Flush(target, Reached::kTarget, deadline);
  // To release a neighbour's lock is a fence already.
  CountCall();
  return absl::OkStatus();
}

absl::Status Window::Release(int target, LockMode mode,
                             const Deadline& deadline) {
  if (!guards_.IsNeighbour(target))
    return messenger_->EndAccesses(target, Record::kUnlock, Reached::kTarget,
                                   deadline);
  return guards_.Unlock(target, mode) && messenger_ != nullptr
             ? messenger_->Tell(target, Record::kReleased)
             : absl::OkStatus();
}

// Epochs between chosen members.

absl::Status Window::Post(std::span<const int> origins) {
  expected_completions_ += static_cast<uint32_t>(origins.size());
  for (const int origin : origins) {
    if (guards_.IsNeighbour(origin)) {
      guards_.CountPost(RankIn(group_.get()), origin);
    } else {
      PCOMM_RETURN_IF_ERROR(Checked(messenger_->Tell(origin, Record::kPost)));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Window::TestCompletions() {
  if (guards_.HasCompletions(expected_completions_)) return true;
  AdvanceInPassing(*group_);
  // To look for failures takes a system call.
  constexpr uint32_t kTestsPerLook = 64;
  const absl::Status hope = ++failed_tests_ % kTestsPerLook == 0
                                ? CheckMembers(*group_)
                                : absl::OkStatus();
  if (guards_.HasCompletions(expected_completions_)) return true;
  PCOMM_RETURN_IF_ERROR(Checked(hope));
  return false;
}

absl::Status Window::AwaitCompletions(const Deadline& deadline) {
  return Checked(guards_.AwaitCompletions(expected_completions_, deadline));
}

void Window::ExpectPosts(std::span<const int> targets) {
  for (const int target : targets) ++expected_posts_[target];
}

absl::Status Window::AwaitPost(int target, const Deadline& deadline) {
  return Checked(guards_.AwaitPosts(target, expected_posts_[target], deadline));
}

absl::Status Window::Complete(std::span<const int> targets,
                              const Deadline& deadline) {
  // Only the target knows whether its memory is attached.
  const Reached reached =
      source_ == Source::kAttached ? Reached::kTarget : Reached::kOrigin;
  for (const int target : targets) {
    // A completion must not count for an epoch before its own.
    PCOMM_RETURN_IF_ERROR(AwaitPost(target, deadline));
    if (guards_.IsNeighbour(target)) {
      guards_.CountCompletion(target);
    } else {
      PCOMM_RETURN_IF_ERROR(Checked(messenger_->EndAccesses(
          target, Record::kComplete, reached, deadline)));
    }
  }
  return Flush(std::nullopt, reached, deadline);
}

void Window::Break(const absl::Status& cause) {
  if (messenger_ != nullptr) return messenger_->Fail(cause);
  Revoke(*group_, cause, {.subgroups = true}).IgnoreError();
}

}  // namespace pcomm::window_internal
