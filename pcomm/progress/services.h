// The engine's own work on rings, which goes on whatever the program waits for.

#ifndef PCOMM_PROGRESS_SERVICES_H_
#define PCOMM_PROGRESS_SERVICES_H_

#include <atomic>
#include <bit>
#include <cstddef>
#include <functional>
#include <optional>
#include <utility>

#include "pcomm/progress/ready_list.h"
#include "pcomm/progress/waitable.h"

namespace pcomm::internal {

// Ready when it has something to do.
class Service : public Waitable {
 public:
  // Does a bounded piece of it. Returns false if the carriers must be polled
  // first.
  virtual bool Serve() = 0;
};

// All calls need the job's lock, but for `in_use`.
class Services {
 public:
  explicit Services(std::function<void()> fence) : list_(std::move(fence)) {}

  // It leaves when it is destroyed.
  void Add(Service& service) {
    list_.Add(service, std::bit_cast<size_t>(&service));
    in_use_.store(true, std::memory_order_relaxed);
  }
  bool in_use() const { return in_use_.load(std::memory_order_relaxed); }

  // Returns whether anything was done.
  bool ServeOne() {
    const std::optional<size_t> key = list_.TakeTurn();
    return key && std::bit_cast<Service*>(*key)->Serve();
  }

  // Returns false if there is something to do.
  bool Arm() {
    list_.Arm();
    return !list_.Ready();
  }

 private:
  ReadyList list_;
  std::atomic<bool> in_use_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_PROGRESS_SERVICES_H_
