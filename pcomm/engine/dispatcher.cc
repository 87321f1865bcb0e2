#include "pcomm/engine/dispatcher.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

namespace pcomm::internal {

std::span<Dispatcher::Queue> Dispatcher::LanesUpTo(Lane last) {
  return std::span(lanes_).first(stopped_ ? 0 : static_cast<size_t>(last) + 1);
}

void Dispatcher::Add(Chore& chore) {
  lanes_[static_cast<size_t>(chore.lane)].chores.Add(
      chore.watched, std::bit_cast<size_t>(&chore));
  ++count_;
}

void Dispatcher::Remove(Chore& chore) {
  Queue& lane = lanes_[static_cast<size_t>(chore.lane)];
  lane.chores.Remove(chore.watched);
  --count_;
  while (lane.running == &chore && lane.runner != platform_.CurrentThread()) {
    const Unlocked unlocked(mutex_);
    platform_.Yield();
  }
}

bool Dispatcher::RunOne(Lane last) {
  if (!has_chores() || InCallback()) return false;
  for (Queue& lane : LanesUpTo(last)) {
    if (lane.running != nullptr) continue;
    const std::optional<size_t> key = lane.chores.TakeTurn();
    if (!key) continue;
    lane.running = std::bit_cast<const Chore*>(*key);
    lane.runner = platform_.CurrentThread();
    {
      auto shared = lane.running->callback;
      const Unlocked unlocked(mutex_);
      // What the callback owns may take the lock as it goes.
      const auto callback = std::move(shared);
      (*callback)();
    }
    lane.running = nullptr;
    lane.runner = nullptr;
    return true;
  }
  return false;
}

bool Dispatcher::Arm(Lane last) {
  return std::ranges::none_of(LanesUpTo(last), [](Queue& lane) {
    if (lane.running != nullptr) return false;
    lane.chores.Arm();
    return lane.chores.Ready();
  });
}

bool Dispatcher::InCallback() const {
  return std::ranges::any_of(lanes_, [&](const Queue& lane) {
    return lane.running != nullptr && lane.runner == platform_.CurrentThread();
  });
}

}  // namespace pcomm::internal
