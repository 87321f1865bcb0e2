#include "pcomm/progress/ready_list.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {
namespace {

// So few members cost less to poll than a doorbell costs to ring.
constexpr size_t kCheapToPoll = 32;
// A sweep comes after about a millisecond of fruitless polling.
constexpr size_t kMissesPerSweep = 1 << 16;

}  // namespace

ReadyList::~ReadyList() { Clear(); }

void ReadyList::Clear() {
  for (Members* members : {&polled_, &armed_}) {
    while (!members->empty()) Remove(*members->front().waitable);
  }
}

void ReadyList::Add(Waitable& waitable, size_t key) {
  if (spare_.empty()) spare_.emplace_back(*this, waitable, key);
  polled_.splice(polled_.end(), spare_);
  Member& member = polled_.back();
  member.waitable = &waitable;
  member.key = key;
  member.place = std::prev(polled_.end());
  member.was_ready = true;
  waitable.set_observer(&member);
  Signal();
}

bool ReadyList::Remove(Waitable& waitable) {
  // Members are the only observers.
  auto* const member = static_cast<Member*>(waitable.observer());
  if (member == nullptr || &member->list != this) return false;
  waitable.set_observer(nullptr);
  member->OnDestroyed();
  return true;
}

void ReadyList::Member::OnSignal() {
  was_ready = true;
  list.Signal();
  if (!armed) return;
  armed = false;
  list.polled_.splice(list.polled_.end(), list.armed_, place);
}

void ReadyList::Member::OnDestroyed() {
  list.spare_.clear();
  list.spare_.splice(list.spare_.end(),
                     std::exchange(armed, false) ? list.armed_ : list.polled_,
                     place);
}

void ReadyList::LookAgain() {
  if (std::exchange(round_looked_, fence_.round()) >= last_round_to_look_)
    return;
  for (auto next = armed_.begin(); next != armed_.end();) {
    Member& member = *next++;
    if (member.waitable->Ready()) member.OnSignal();
  }
}

bool ReadyList::FindReady() {
  if (round_looked_ != fence_.round()) LookAgain();
  if (misses_ >= kMissesPerSweep + polled_.size() &&
      polled_.size() > kCheapToPoll) {
    Sweep(/*all=*/false);
  }
  for (size_t left = polled_.size(); left > 0; --left) {
    if (polled_.front().waitable->Ready()) return true;
    polled_.splice(polled_.end(), polled_, polled_.begin());
    ++misses_;
  }
  return false;
}

std::optional<size_t> ReadyList::TakeTurn() {
  if (!FindReady()) return std::nullopt;
  polled_.splice(polled_.end(), polled_, polled_.begin());
  polled_.back().was_ready = true;
  return polled_.back().key;
}

bool ReadyList::Stuck() {
  const auto stuck = [](Member& member) { return member.waitable->Stuck(); };
  return std::ranges::all_of(polled_, stuck) &&
         std::ranges::all_of(armed_, stuck);
}

WaitDescription ReadyList::Describe() {
  constexpr size_t kMostToName = 4;
  WaitDescription all;
  size_t count = 0;
  for (Members* members : {&armed_, &polled_}) {
    for (Member& member : *members) {
      const WaitDescription wait = member.waitable->Describe();
      all.peers.insert(all.peers.end(), wait.peers.begin(), wait.peers.end());
      if (all.hint.empty()) all.hint = wait.hint;
      if (++count > kMostToName) continue;
      absl::StrAppend(&all.what, count > 1 ? ", or " : "", wait.what);
    }
  }
  if (count > kMostToName) {
    absl::StrAppend(&all.what, ", or on one of ", count - kMostToName, " more");
  }
  return all;
}

Arming ReadyList::Arm() {
  Sweep(/*all=*/true);
  return polled_.empty() ? Arming::kArmed : Arming::kMustPoll;
}

void ReadyList::Sweep(bool all) {
  misses_ = 0;
  std::vector<Member*> idle;
  bool needs_fence = false;
  for (Member& member : polled_) {
    if (std::exchange(member.was_ready, false) && !all) continue;
    const Arming arming = member.waitable->Arm();
    needs_fence |= arming == Arming::kNeedsFence;
    if (arming != Arming::kMustPoll) idle.push_back(&member);
  }
  if (needs_fence) fence_.Pass();
  if (!idle.empty())
    last_round_to_look_ = fence_.round() + ArmingFence::kRoundsPerFence;
  for (Member* member : idle) {
    if (member->waitable->Ready()) continue;
    member->armed = true;
    armed_.splice(armed_.end(), polled_, member->place);
  }
}

}  // namespace pcomm::internal
