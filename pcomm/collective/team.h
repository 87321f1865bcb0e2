// What a group keeps for its collectives, and the order in which they run: one
// after the other, as they were started.

#ifndef PCOMM_COLLECTIVE_TEAM_H_
#define PCOMM_COLLECTIVE_TEAM_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/collective/buffer.h"
#include "pcomm/collective/lanes.h"
#include "pcomm/collective/plan_identity.h"
#include "pcomm/collective/planner.h"
#include "pcomm/collective/purpose.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"
#include "pcomm/engine/countdown.h"
#include "pcomm/engine/handles.h"
#include "pcomm/group.h"

namespace pcomm::collective_internal {

// A collective that owns all it touches, and so can run between calls.
struct Task {
  Purpose purpose;
  Schedule schedule;
  Buffer buffer = {};
  std::shared_ptr<const void> function = nullptr;  // The reducer's.
  PlanChoices choices = {};
  bool ended = false;
};

class Team : public std::enable_shared_from_this<Team> {
 public:
  // Made on first use. It lives as long as the group, or a plan that shares it.
  static absl::StatusOr<Team*> Of(Group& group);

  Team(Group channels, std::span<const int> host_of);
  ~Team();

  const Topology& topology() const { return topology_; }
  // For one call of the program.
  Countdown CountDown(const WaitOptions& wait) const { return {clock_, wait}; }

  // Where the collectives and halo plans open their channels. NextSerial gives
  // each member the same numbers, for their names.
  Group& channels() { return channels_; }
  uint64_t NextSerial() { return ++last_serial_; }

  PlanRegistry& plans() { return plans_; }

  // Runs the schedule that `plan` writes, after all started tasks. Any error
  // fails the team.
  absl::Status Run(const Purpose& purpose,
                   absl::FunctionRef<absl::Status(Planner&)> plan,
                   Countdown& wait);

  // Likewise, for a collective that is no more than the meeting; see
  // MeetAtOnce. The ranks must have met before.
  absl::Status Meet(const Purpose& purpose, ConstBytes in, Bytes out,
                    Countdown& wait);
  bool has_met() const { return met_.load(std::memory_order_relaxed); }

  // The task advances from now on, also within other calls of this rank.
  absl::Status Start(std::shared_ptr<Task> task, PlanRegistry::Entry& plan);
  // Whether the task has ended; does not wait if `wait` is null. Giving up the
  // wait does not fail the team.
  absl::StatusOr<bool> Await(const Task& task, Countdown* wait);

  // These two are thread-safe.

  // Ends the waits of all members, for good. Returns the error to report, which
  // is that of an earlier failure if there was any.
  absl::Status Fail(std::string_view context, const absl::Status& cause);
  // Not OK once this rank has called Fail.
  absl::Status status() {
    return failed_.load(std::memory_order_acquire) ? EarlierFailure()
                                                   : absl::OkStatus();
  }

 private:
  // Who may use the members below `user_`. Not a mutex, because the background
  // also comes by within the caller's own waits.
  enum class User { kNone, kCaller, kBackground };

  absl::Status EarlierFailure();

  // A caller's turn lies between an Enter that succeeds and Leave.
  absl::Status Enter(Collective collective);
  void Leave();

  void HandToBackground();
  // Returns false if another caller has the turn.
  bool OutwaitBackground();
  void RunInBackground();

  // Calls `body` in a turn, after all started tasks, and flushes.
  template <typename Body>
  absl::Status RunInTurn(Collective collective, Countdown& wait, Body body);
  absl::StatusOr<bool> AwaitInTurn(const Task& task, Countdown* wait);
  // Advances the started tasks, and returns whether `last`, or else each,
  // ended.
  absl::StatusOr<bool> Drain(const Task* last, Countdown* wait);
  // Drains without waiting, and has the background go on where that stops.
  absl::Status DrainAndWatch();

  Group channels_;
  const internal::JobClock clock_;
  const Topology topology_;
  std::atomic<uint64_t> last_serial_ = 0;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> met_ = false;
  PlanRegistry plans_;

  std::atomic<User> user_ = User::kNone;
  Lanes lanes_;
  Schedule schedule_;
  Buffer scratch_;
  PlanChoices choices_;
  uint64_t last_run_ = 0;  // All members number their collectives alike.
  std::deque<std::shared_ptr<Task>> started_;
  // Of the obstacle, while tasks are started and it is nobody's turn.
  internal::Handle<internal::Watcher> watcher_;
};

// Whether a wait ended because its caller's patience did.
inline bool GaveUp(const absl::Status& status) {
  return absl::IsDeadlineExceeded(status) || absl::IsCancelled(status);
}

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_TEAM_H_
