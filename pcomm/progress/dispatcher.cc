#include "pcomm/progress/dispatcher.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

namespace pcomm::internal {

std::span<Dispatcher::Queue> Dispatcher::QueuesUpTo(Priority last) {
  return std::span(queues_).first(stopped_ ? 0 : static_cast<size_t>(last) + 1);
}

void Dispatcher::Add(Callback& callback) {
  queues_[static_cast<size_t>(callback.lane)].callbacks.Add(
      callback.watched, std::bit_cast<size_t>(&callback));
  ++count_;
}

void Dispatcher::Remove(Callback& callback) {
  Queue& lane = queues_[static_cast<size_t>(callback.lane)];
  lane.callbacks.Remove(callback.watched);
  --count_;
  while (lane.running == &callback &&
         lane.runner != platform_.CurrentThread()) {
    const Unlocked unlocked(mutex_);
    platform_.Yield();
  }
}

bool Dispatcher::RunOne(Priority last) {
  if (!has_callbacks() || InCallback()) return false;
  for (Queue& lane : QueuesUpTo(last)) {
    if (lane.running != nullptr) continue;
    const std::optional<size_t> key = lane.callbacks.TakeTurn();
    if (!key) continue;
    lane.running = std::bit_cast<const Callback*>(*key);
    lane.runner = platform_.CurrentThread();
    {
      auto shared = lane.running->function;
      const Unlocked unlocked(mutex_);
      // What the callback owns may take the lock as it goes.
      const auto function = std::move(shared);
      (*function)();
    }
    lane.running = nullptr;
    lane.runner = nullptr;
    return true;
  }
  return false;
}

bool Dispatcher::Arm(Priority last) {
  return std::ranges::none_of(QueuesUpTo(last), [](Queue& lane) {
    if (lane.running != nullptr) return false;
    lane.callbacks.Arm();
    return lane.callbacks.Ready();
  });
}

bool Dispatcher::InCallback() const {
  return std::ranges::any_of(queues_, [&](const Queue& lane) {
    return lane.running != nullptr && lane.runner == platform_.CurrentThread();
  });
}

}  // namespace pcomm::internal
