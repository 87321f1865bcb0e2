#include "pcomm/mpi/check/deadlock.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/wait_set.h"
#include "pcomm/mpi/check/hooks.h"
#include "pcomm/mpi/check/inquiry.h"
#include "pcomm/mpi/check/ledger.h"
#include "pcomm/mpi/check/polling.h"
#include "pcomm/mpi/check/report.h"
#include "pcomm/mpi/check/threads.h"

namespace pcomm::mpi_internal::check {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// A rank stands still once it has waited this long. It then looks at its
// letters at intervals.
constexpr milliseconds kStandstillAfter(250);
constexpr milliseconds kLookInterval(20);

// What it knows of the others grows old, so it starts anew ever more rarely.
constexpr milliseconds kFirstRound(500);
constexpr milliseconds kLongestRound(4000);

struct Waiter {
  pid_t thread;
  Caller caller;
  NeedsOfWait needs;
};

std::string HintFor(const Standstills& known, const std::vector<int>& cycle) {
  std::string hint;
  for (size_t i = 0; i < cycle.size(); ++i) {
    const Need& need = known.at(cycle[i]).needs.front();
    const int next = cycle[(i + 1) % cycle.size()];
    if (need.offer.kind != Offer::kSend) continue;
    if (known.at(next).call.text == "MPI_Finalize")
      return absl::StrCat("The message is never received, since rank ", next,
                          " has come to MPI_Finalize.");
    hint =
        "No receive matches the send. Buffering may hide that, but MPI lets "
        "any send wait for its receive.";
  }
  return hint;
}

// A rank that polls may have meant to give up, so such a deadlock is only a
// warning.
absl::Status ReportDeadlock(const Standstills& known,
                            const std::vector<int>& cycle) {
  std::string headline = absl::StrCat("deadlock: rank ", cycle.front());
  std::vector<std::string> lines;
  for (size_t i = 0; i < cycle.size(); ++i) {
    absl::StrAppend(&headline, i == 0 ? "" : ", which", " waits for rank ",
                    cycle[(i + 1) % cycle.size()]);
    const Standstill& standstill = known.at(cycle[i]);
    const Step& awaited = standstill.needs.front().step;
    const bool is_own_call =
        awaited.text.substr(0, awaited.text.find('(')) == standstill.call.text;
    lines.push_back(is_own_call
                        ? LineFor(cycle[i], awaited)
                        : absl::StrCat(LineFor(cycle[i], standstill.call),
                                       ", for ", WordsFor(awaited)));
    if (standstill.needs.size() > 1)
      absl::StrAppend(&lines.back(), ", or for ", standstill.needs.size() - 1,
                      " more");
  }
  if (std::string hint = HintFor(known, cycle); !hint.empty())
    lines.push_back(std::move(hint));
  Standstills certain = known;
  std::erase_if(certain,
                [](const auto& each) { return each.second.polls != 0; });
  if (!FindDeadlock(certain, cycle.front()).empty())
    return ReportError(MPI_ERR_OTHER, headline, lines);
  ReportWarning(
      absl::StrCat("unless a rank stops polling, this is a ", headline), lines);
  return absl::OkStatus();
}

class Watchman {
 public:
  explicit Watchman(internal::Handle<GroupState> group)
      : inquiry_(std::move(group)) {}

  void Add(const Waiter& waiter) {
    waiters_.push_back(&waiter);
    NoteMovement(Clock::now());
  }
  void Remove(const Waiter& waiter) {
    std::erase(waiters_, &waiter);
    if (!waiters_.empty()) NoteMovement(Clock::now());
  }

  // A thread that waits calls this again and again.
  absl::Status Look(bool polls = false) {
    const Clock::time_point now = Clock::now();
    if (now < next_look_) return absl::OkStatus();
    next_look_ = now + kLookInterval;
    std::optional<Standstill> own = StandstillOfWaiters();
    if (!own) return absl::OkStatus();
    own->polls = polls ? 1 : 0;
    if (now >= next_round_) {
      inquiry_.Restart();
      next_round_ =
          now + std::exchange(round_, std::min(2 * round_, kLongestRound));
    }
    std::optional<Standstill> whole;
    const bool has_learnt = inquiry_.Advance([&]() -> const Standstill& {
      if (whole) return *whole;
      whole = TheLedger().Snapshot();
      whole->call = own->call;
      whole->polls = own->polls;
      whole->needs = own->needs;
      return *whole;
    });
    if (!has_learnt || has_reported_) return absl::OkStatus();
    // All ranks of a cycle find it, and the lowest speaks for them.
    const int rank = World().rank;
    const std::vector<int> cycle = FindDeadlock(inquiry_.known(), rank);
    if (cycle.empty() || std::ranges::min(cycle) != rank)
      return absl::OkStatus();
    has_reported_ = true;
    return ReportDeadlock(inquiry_.known(), cycle);
  }

  void NotePoll(NeedsOfWait needs) {
    const Clock::time_point now = Clock::now();
    if (!polling_.Note(VisitCount(), now)) return NoteMovement(now);
    if (now < next_look_) return;
    const Waiter waiter = {gettid(), CurrentCaller(), needs};
    waiters_.push_back(&waiter);
    Look(/*polls=*/true).IgnoreError();
    std::erase(waiters_, &waiter);
  }

 private:
  void NoteMovement(Clock::time_point now) {
    next_look_ = next_round_ = now + kStandstillAfter;
    round_ = kFirstRound;
    has_reported_ = false;
  }

  // Returns the call and the needs of all threads, unless one may go on by
  // itself.
  std::optional<Standstill> StandstillOfWaiters() {
    Standstill standstill = {.call = waiters_.front()->caller.With("")};
    std::vector<pid_t> threads;
    for (const Waiter* const waiter : waiters_) {
      const std::vector<Need> needs = waiter->needs();
      if (needs.empty()) return std::nullopt;
      standstill.needs.insert(standstill.needs.end(), needs.begin(),
                              needs.end());
      threads.push_back(waiter->thread);
    }
    if (ThisProcess().has_threads && !other_threads_.AreParked(threads))
      return std::nullopt;
    return standstill;
  }

  Inquiry inquiry_;
  OtherThreads other_threads_;
  std::vector<const Waiter*> waiters_;
  Clock::time_point next_look_;
  Clock::time_point next_round_;
  milliseconds round_ = kFirstRound;
  bool has_reported_ = false;
  PollingDetector polling_;
};

constinit Watchman* watchman = nullptr;

// A rank that polls is taken to wait for any of its operations.
std::vector<Need> NeedsOfAllOperations() {
  std::vector<Need> needs;
  for (Operation* const operation : TheLedger().operations) {
    if (!operation->IsReady()) needs.push_back(operation->Describe());
  }
  return needs;
}

}  // namespace

absl::Status StartWatching(GroupState& world) {
  PCOMM_ASSIGN_OR_RETURN(auto group, NewTwin(&world, "checks of MPI"));
  watchman = new Watchman(std::move(group));
  return absl::OkStatus();
}

void StopWatching() { delete std::exchange(watchman, nullptr); }

absl::Status Watched(NeedsOfWait needs,
                     absl::FunctionRef<absl::Status(const Deadline&)> wait) {
  thread_local const pid_t thread = gettid();
  const Waiter waiter = {thread, CurrentCaller(), needs};
  const auto look = [] {
    std::unique_lock lock(ThisProcess().mutex, std::defer_lock);
    if (ThisProcess().has_threads) lock.lock();
    return watchman->Look();
  };
  const Deadline::InterruptHook hook = look;
  watchman->Add(waiter);
  absl::Status status = wait(Deadline(DefaultWait(), &hook));
  watchman->Remove(waiter);
  return status;
}

absl::Status WatchRequests(
    std::span<Request* const> requests,
    absl::FunctionRef<absl::Status(const Deadline&)> wait) {
  const auto needs = [&] {
    std::vector<Need> all;
    for (Request* const request : requests) {
      Operation* const operation = request->operation();
      if (operation == nullptr || operation->IsReady())
        return std::vector<Need>();
      all.push_back(operation->Describe());
    }
    return all;
  };
  return Watched(needs, wait);
}

void NotePoll() { watchman->NotePoll(NeedsOfAllOperations); }

void NotePoll(absl::FunctionRef<Need()> probe) {
  watchman->NotePoll([&] {
    std::vector<Need> needs = NeedsOfAllOperations();
    needs.insert(needs.begin(), probe());
    return needs;
  });
}

}  // namespace pcomm::mpi_internal::check
