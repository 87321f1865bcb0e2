#include "pcomm/collective/team.h"

#include <thread>
#include <utility>
#include <vector>

#include "absl/base/optimization.h"
#include "absl/strings/str_cat.h"
#include "pcomm/access.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/lane_mover.h"

namespace pcomm::collective_internal {
namespace {

using Attachment = absl::StatusOr<std::shared_ptr<Team>>;

Attachment NewTeam(Group& group) {
  PCOMM_ASSIGN_OR_RETURN(
      internal::Handle<internal::GroupState> twin,
      internal::NewTwin(internal::Access::StateOf(group).get(), "collectives"));
  std::vector<int> host_of(group.size());
  for (int rank = 0; rank < group.size(); ++rank) {
    PCOMM_ASSIGN_OR_RETURN(host_of[rank], group.HostOf(Rank(rank)));
  }
  return std::make_shared<Team>(internal::Access::Make<Group>(std::move(twin)),
                                host_of);
}

}  // namespace

absl::StatusOr<Team*> Team::Of(Group& group) {
  internal::GroupState* const state = internal::Access::StateOf(group).get();
  if (ABSL_PREDICT_FALSE(state == nullptr)) {
    return internal::MovedFromError("Group");
  }
  const auto& team = *static_cast<Attachment*>(internal::AttachmentOf(
      *state, [&] { return std::make_shared<Attachment>(NewTeam(group)); }));
  if (ABSL_PREDICT_FALSE(!team.ok())) return team.status();
  return team->get();
}

Team::Team(Group channels, std::span<const int> host_of)
    : channels_(std::move(channels)),
      clock_(internal::ClockOf(*internal::Access::StateOf(channels_))),
      topology_(channels_.rank().value(), host_of),
      lanes_(channels_, topology_),
      schedule_(BulkSlots::For(topology_)) {}

Team::~Team() { OutwaitBackground(); }

absl::Status Team::Fail(std::string_view context, const absl::Status& cause) {
  absl::Status own = internal::InContext(context, cause);
  // A channel's clean end is none for a collective.
  if (absl::IsOutOfRange(own)) {
    own = absl::UnavailableError(
        absl::StrCat(own.message(), ", as its rank has left the job"));
  }
  // The others must not take this for a wait of theirs that can be repeated.
  const absl::Status shared =
      GaveUp(own) ? absl::AbortedError(own.message()) : own;
  const absl::Status first =
      internal::Revoke(*internal::Access::StateOf(channels_), shared);
  failed_.store(true, std::memory_order_release);
  return first == shared ? own : first;
}

absl::Status Team::EarlierFailure() {
  // The group is revoked by now, so this only looks the cause up.
  return internal::InContext(
      "the group's collectives have failed",
      internal::Revoke(*internal::Access::StateOf(channels_),
                       absl::AbortedError("")));
}

inline absl::Status Team::Enter(Collective collective) {
  User user = User::kNone;
  if (ABSL_PREDICT_FALSE(!user_.compare_exchange_strong(
          user, User::kCaller, std::memory_order_acquire)) &&
      !OutwaitBackground()) {
    return Fail(NameOf(collective),
                absl::FailedPreconditionError(
                    "another thread is in a collective of this group; give "
                    "each thread a Subgroup of its own"));
  }
  watcher_.reset();
  return absl::OkStatus();
}

bool Team::OutwaitBackground() {
  for (User user = User::kNone; !user_.compare_exchange_strong(
           user, User::kCaller, std::memory_order_acquire);
       user = User::kNone) {
    if (user == User::kCaller) return false;
    std::this_thread::yield();
    // The simulator runs other threads only within a call.
    channels_.CarrierTo(channels_.rank()).IgnoreError();
  }
  return true;
}

inline void Team::Leave() {
  if (ABSL_PREDICT_FALSE(!started_.empty())) HandToBackground();
  user_.store(User::kNone, std::memory_order_release);
}

void Team::HandToBackground() {
  if (!failed_.load(std::memory_order_acquire)) {
    // Whoever awaits the task gets the error.
    if (const absl::Status status = DrainAndWatch(); !status.ok()) {
      Fail(NameOf(started_.front()->purpose.collective), status).IgnoreError();
    }
  }
  if (watcher_ == nullptr) started_.clear();
}

void Team::RunInBackground() {
  if (User user = User::kNone; user_.compare_exchange_strong(
          user, User::kBackground, std::memory_order_acquire)) {
    watcher_.reset();
    Leave();
  }
}

absl::Status Team::DrainAndWatch() {
  PCOMM_ASSIGN_OR_RETURN(const bool drained, Drain(nullptr, nullptr));
  if (drained) return absl::OkStatus();
  PCOMM_ASSIGN_OR_RETURN(watcher_, internal::Watch(lanes_.obstacle(), [this] {
                           RunInBackground();
                         }));
  return absl::OkStatus();
}

absl::StatusOr<bool> Team::Drain(const Task* last, Countdown* wait) {
  while (!started_.empty() && (last == nullptr || !last->ended)) {
    Task& task = *started_.front();
    PCOMM_ASSIGN_OR_RETURN(
        task.ended,
        Advance(lanes_, task.purpose, task.choices, task.schedule, wait));
    if (!task.ended) return false;
    started_.pop_front();
  }
  return true;
}

template <typename Body>
absl::Status Team::RunInTurn(Collective collective, Countdown& wait,
                             Body body) {
  PCOMM_RETURN_IF_ERROR(status());
  PCOMM_RETURN_IF_ERROR(Enter(collective));
  absl::Status result = [&] {
    if (ABSL_PREDICT_FALSE(!started_.empty())) {
      PCOMM_RETURN_IF_ERROR(Drain(nullptr, &wait).status());
    }
    ++last_run_;
    choices_.Reset();
    PCOMM_RETURN_IF_ERROR(body());
    return lanes_.Flush(wait);
  }();
  if (ABSL_PREDICT_FALSE(!result.ok())) {
    result = Fail(NameOf(collective), result);
  }
  Leave();
  return result;
}

absl::Status Team::Run(const Purpose& purpose,
                       absl::FunctionRef<absl::Status(Planner&)> plan,
                       Countdown& wait) {
  return RunInTurn(purpose.collective, wait, [&] {
    schedule_.Reset(purpose.grain());
    Planner planner(topology_, schedule_, scratch_);
    PCOMM_RETURN_IF_ERROR(plan(planner));
    PCOMM_RETURN_IF_ERROR(
        Advance(lanes_, purpose, choices_, schedule_, &wait).status());
    met_.store(true, std::memory_order_relaxed);
    return absl::OkStatus();
  });
}

absl::Status Team::Meet(const Purpose& purpose, ConstBytes in, Bytes out,
                        Countdown& wait) {
  return RunInTurn(purpose.collective, wait, [&] {
    // A started task may have opened a lane that another rank is waiting for.
    if (!lanes_.all_accepted()) {
      PCOMM_RETURN_IF_ERROR(lanes_.AwaitAcceptance(wait));
    }
    return MeetAtOnce(lanes_, purpose, choices_, in, out, wait);
  });
}

absl::Status Team::Start(std::shared_ptr<Task> task,
                         PlanRegistry::Entry& plan) {
  PCOMM_RETURN_IF_ERROR(status());
  PCOMM_RETURN_IF_ERROR(Enter(task->purpose.collective));
  task->ended = false;
  task->choices.Reset(plan.Choose(topology_.rank(), ++last_run_));
  task->schedule.Rewind();
  started_.push_back(std::move(task));
  Leave();
  return absl::OkStatus();
}

absl::StatusOr<bool> Team::Await(const Task& task, Countdown* wait) {
  PCOMM_RETURN_IF_ERROR(Enter(task.purpose.collective));
  absl::StatusOr<bool> ended = AwaitInTurn(task, wait);
  Leave();
  return ended;
}

absl::StatusOr<bool> Team::AwaitInTurn(const Task& task, Countdown* wait) {
  if (!task.ended) PCOMM_RETURN_IF_ERROR(status());
  absl::Status result = Drain(&task, wait).status();
  if (result.ok() && wait != nullptr) result = lanes_.Flush(*wait);
  if (result.ok()) return task.ended;
  const std::string_view name = NameOf(task.purpose.collective);
  return GaveUp(result) ? internal::InContext(name, result)
                        : Fail(name, result);
}

}  // namespace pcomm::collective_internal
