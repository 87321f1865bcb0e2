// A service is the engine's own work, which goes on whatever the program waits
// for. It is ready when it has something to do.

#ifndef PCOMM_PROGRESS_SERVICES_H_
#define PCOMM_PROGRESS_SERVICES_H_

#include <atomic>
#include <bit>
#include <cstddef>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/memory/pool.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/ready_list.h"
#include "pcomm/progress/waitable.h"

namespace pcomm::internal {

enum class Served {
  kNothing,    // The carriers have to be polled first.
  kShortStep,  // It has moved a message or so.
  kLongStep,   // It has worked on up to kLongStepBytes.
};

class Service : public Waitable {
 public:
  // Does one step of the work.
  virtual Served Serve() = 0;
};

// All calls need the job's lock, but for `in_use`.
class Services {
 public:
  explicit Services(ArmingFence& fence) : list_(fence) {}

  // Lists the service until it is destroyed, and has it looked at. It may be
  // listed already.
  void Add(Service& service) {
    if (service.observer() != nullptr) return service.Signal();
    list_.Add(service, std::bit_cast<size_t>(&service));
    in_use_.store(true, std::memory_order_relaxed);
  }

  // Lets a rank that uses only channels skip the lock when it polls.
  bool in_use() const { return in_use_.load(std::memory_order_relaxed); }

  Served ServeOne() {
    const std::optional<size_t> key = list_.TakeTurn();
    return key ? std::bit_cast<Service*>(*key)->Serve() : Served::kNothing;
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

// Commits as much of a block as one step may. Returns whether all is committed.
inline absl::StatusOr<bool> CommitLongStep(Block& block) {
  for (size_t done = 0; done < kLongStepBytes && !block.committed();
       done += Pool::kStep) {
    block.pool().ScrubSome();
    PCOMM_RETURN_IF_ERROR(block.CommitSome());
  }
  return block.committed();
}

}  // namespace pcomm::internal

#endif  // PCOMM_PROGRESS_SERVICES_H_
