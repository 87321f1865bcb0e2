// A window is memory of which each member of a group has a part, and that any
// member can read and change while the part's owner, the target, does something
// else.
//
// If the target is this rank, or shares its part with it, an access or a lock
// is made of loads, stores and atomic updates. Any other target gets records,
// which it serves whenever it waits; see record.h.
//
// The window does not check that an access is within an epoch. It does check
// that it is within the target's part, and otherwise returns OutOfRange and
// changes nothing. Any other error breaks the window for all members, so that
// each call fails from then on that would wait or send.

#ifndef PCOMM_WINDOW_WINDOW_H_
#define PCOMM_WINDOW_WINDOW_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/fence.h"
#include "pcomm/core/await.h"
#include "pcomm/core/handle.h"
#include "pcomm/window/access.h"
#include "pcomm/window/attachments.h"
#include "pcomm/window/guards.h"
#include "pcomm/window/messenger.h"
#include "pcomm/window/parts.h"

namespace pcomm::window_internal {

// Calls are thread-safe, as long as those that begin or end one epoch do not
// overlap. Ranks must be members.
class Window {
 public:
  // All members of `parent` call this, with the same source of memory.
  static absl::StatusOr<std::unique_ptr<Window>> Open(
      GroupState& parent, const Offer& offer, FindCombiner find_combiner,
      const Deadline& deadline);

  // All members call this before they destroy the window. It returns once no
  // member uses it.
  absl::Status Close(const Deadline& deadline);

  // Breaks the window, and ends every completion.
  void Break(const absl::Status& cause);

  GroupState& group() const { return *group_; }
  const Part& PartOf(int member) const { return parts_.of_members[member]; }

  // A window of Source::kAttached has the memory that is listed here.
  Attachments& attachments() { return attachments_; }

  // Accesses. Their operands and results are in use until a flush, but for an
  // operand of kCompareAndSwap. Those of one origin to one target begin in
  // order.

  // Returns those bytes of the target's part, or null unless this rank can load
  // all of them. To copy them is a put or a get, and to change them within
  // Atomically is an atomic access.
  std::byte* RowAt(int target, uint64_t offset, uint64_t size) const {
    const Part& part = PartOf(target);
    return part.address != nullptr && size <= part.size &&
                   offset <= part.size - size
               ? part.address + offset
               : nullptr;
  }

  template <typename Function>
  absl::Status Atomically(int target, const Deadline& deadline,
                          Function change) {
    return Checked(guards_.Atomically(target, deadline, change));
  }

  absl::Status Issue(const Access& access, const Deadline& deadline) {
    return Begin(access, nullptr, deadline);
  }

  // Returns null if the access has ended.
  absl::StatusOr<std::shared_ptr<Completion>> Start(const Access& access,
                                                    const Deadline& deadline);

  // Without a target it flushes all. This call, and each that ends accesses,
  // does all its work also if it reports one that was out of range.
  absl::Status Flush(std::optional<int> target, Reached reached,
                     const Deadline& deadline) {
    if (reached != Reached::kOrigin) internal::FullFence();
    CountCall();
    if (messenger_ == nullptr || (target && guards_.IsNeighbour(*target)))
      return absl::OkStatus();
    return Checked(messenger_->Flush(target, reached, deadline));
  }

  // Orders this rank's own loads and stores against the accesses of others.
  void Synchronize();

  // Returns once all members have called it, and their accesses have ended.
  absl::Status Fence(const Deadline& deadline);

  // Locks. A rank has at most one on each target.

  absl::Status Lock(int target, LockMode mode, const Deadline& deadline);

  // Takes a shared lock on each member.
  absl::Status LockAll(const Deadline& deadline);

  // This also flushes. Without a target, it releases a lock on each member.
  absl::Status Unlock(std::optional<int> target, LockMode mode,
                      const Deadline& deadline);

  // Epochs between chosen members. The target posts, and waits for completions.
  // The origin expects posts, awaits each before it accesses that target, and
  // completes.

  absl::Status Post(std::span<const int> origins);
  absl::StatusOr<bool> TestCompletions();
  absl::Status AwaitCompletions(const Deadline& deadline);

  void ExpectPosts(std::span<const int> targets);
  absl::Status AwaitPost(int target, const Deadline& deadline);
  absl::Status Complete(std::span<const int> targets, const Deadline& deadline);

 private:
  Window(internal::Handle<GroupState> group, Source source, Parts parts,
         FindCombiner find_combiner);

  absl::Status Begin(const Access& access,
                     const std::shared_ptr<Completion>& completion,
                     const Deadline& deadline);
  absl::Status CheckRange(const Access& access) const;
  absl::Status Release(int target, LockMode mode, const Deadline& deadline);
  absl::Status FlushAndMeet(Reached reached, const Deadline& deadline);

  // A program may poll with calls that never wait, while another rank needs
  // this one's progress. So every so many such calls advance the core.
  void CountCall() {
    constexpr uint32_t kCallsPerAdvance = 32;
    // A count that two threads lose does no harm.
    const uint32_t calls = calls_.load(std::memory_order_relaxed) + 1;
    calls_.store(calls, std::memory_order_relaxed);
    if (calls % kCallsPerAdvance == 0) AdvanceInPassing(*group_);
  }

  // Returns its argument, after breaking the window if that is due.
  absl::Status Checked(absl::Status status) {
    if (!status.ok() && !absl::IsOutOfRange(status)) Break(status);
    return status;
  }

  const internal::Handle<GroupState> group_;
  const Source source_;
  const Parts parts_;
  Guards guards_;
  Attachments attachments_;
  std::vector<uint32_t> expected_posts_;
  uint32_t expected_completions_ = 0;
  uint32_t failed_tests_ = 0;
  std::atomic<uint32_t> calls_ = 0;
  // This is null if all members are neighbours.
  std::unique_ptr<Messenger> messenger_;
};

}  // namespace pcomm::window_internal

#endif  // PCOMM_WINDOW_WINDOW_H_
