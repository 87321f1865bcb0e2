#include "pcomm/progress/dispatcher.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>

#include "pcomm/base/mutex.h"
#include "pcomm/progress/priority.h"

namespace pcomm::internal {

std::span<Dispatcher::Queue> Dispatcher::QueuesUpTo(Priority lowest) {
  return std::span(queues_).first(stopped_ ? 0
                                           : static_cast<size_t>(lowest) + 1);
}

void Dispatcher::Add(Callback& callback) {
  queues_[static_cast<size_t>(callback.priority)].callbacks.Add(
      callback.watched, std::bit_cast<size_t>(&callback));
  ++count_;
}

void Dispatcher::Remove(Callback& callback) {
  Queue& queue = queues_[static_cast<size_t>(callback.priority)];
  queue.callbacks.Remove(callback.watched);
  --count_;
  while (queue.running == &callback &&
         queue.runner != platform_.CurrentThread()) {
    const Unlocked unlocked(mutex_);
    platform_.Yield();
  }
}

bool Dispatcher::RunOne(Priority lowest) {
  if (!has_callbacks() || InCallback()) return false;
  for (Queue& queue : QueuesUpTo(lowest)) {
    if (queue.running != nullptr) continue;
    const std::optional<size_t> key = queue.callbacks.TakeTurn();
    if (!key) continue;
    queue.running = std::bit_cast<const Callback*>(*key);
    queue.runner = platform_.CurrentThread();
    {
      auto shared = queue.running->function;
      const Unlocked unlocked(mutex_);
      // What the callback owns may take the lock as it goes.
      const auto function = std::move(shared);
      (*function)();
    }
    queue.running = nullptr;
    queue.runner = nullptr;
    return true;
  }
  return false;
}

bool Dispatcher::Arm(Priority lowest) {
  return std::ranges::none_of(QueuesUpTo(lowest), [](Queue& queue) {
    if (queue.running != nullptr) return false;
    queue.callbacks.Arm();
    return queue.callbacks.Ready();
  });
}

bool Dispatcher::InCallback() const {
  return std::ranges::any_of(queues_, [&](const Queue& queue) {
    return queue.running != nullptr &&
           queue.runner == platform_.CurrentThread();
  });
}

}  // namespace pcomm::internal
