#ifndef PCOMM_MEMORY_BUDGET_H_
#define PCOMM_MEMORY_BUDGET_H_

#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace pcomm::internal {

// Bounds the memory that a rank's channels, regions and large messages hold.
// All calls need the job's lock.
class Budget {
 public:
  // A charge returns its bytes to the budget, which must outlive it.
  class Charge {
   public:
    Charge() = default;
    Charge(Charge&& other) noexcept
        : budget_(std::exchange(other.budget_, nullptr)),
          bytes_(other.bytes_) {}
    Charge& operator=(Charge other) noexcept {
      std::swap(budget_, other.budget_);
      std::swap(bytes_, other.bytes_);
      return *this;
    }
    ~Charge() {
      if (budget_ != nullptr) budget_->used_ -= bytes_;
    }

   private:
    friend class Budget;
    Charge(Budget* budget, size_t bytes) : budget_(budget), bytes_(bytes) {}

    Budget* budget_ = nullptr;
    size_t bytes_ = 0;
  };

  // While a reclaimer exists, the budget calls it before anything is refused,
  // to free memory that the rank can do without. Older ones are called first.
  class Reclaimer {
   public:
    Reclaimer(Budget& budget, std::function<void()> reclaim)
        : budget_(budget), reclaim_(std::move(reclaim)) {
      budget_.reclaimers_.push_back(this);
    }
    Reclaimer(const Reclaimer&) = delete;
    Reclaimer& operator=(const Reclaimer&) = delete;
    ~Reclaimer() { std::erase(budget_.reclaimers_, this); }

   private:
    friend class Budget;

    Budget& budget_;
    std::function<void()> reclaim_;
  };

  Budget(int rank, size_t limit) : rank_(rank), limit_(limit) {}
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  absl::StatusOr<Charge> ChargeFor(size_t bytes) {
    for (const Reclaimer* const reclaimer : reclaimers_) {
      if (bytes > left()) reclaimer->reclaim_();
    }
    if (bytes > left()) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "it needs ", bytes, " bytes, but rank ", rank_, " has only ", left(),
          " left of its budget of ", limit_,
          "; drop other channels or regions, or raise PCOMM_MEMORY_BUDGET"));
    }
    used_ += bytes;
    return Charge(this, bytes);
  }

  size_t limit() const { return limit_; }
  size_t used() const { return used_; }
  size_t left() const { return limit_ - used_; }

 private:
  int rank_;
  size_t limit_;
  size_t used_ = 0;
  std::vector<const Reclaimer*> reclaimers_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_MEMORY_BUDGET_H_
