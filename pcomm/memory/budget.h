#ifndef PCOMM_MEMORY_BUDGET_H_
#define PCOMM_MEMORY_BUDGET_H_

#include <cstddef>
#include <functional>
#include <utility>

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

  Budget(int rank, size_t limit) : rank_(rank), limit_(limit) {}
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  // `reclaim` frees memory that is only kept for reuse. It is called before
  // anything is refused.
  void set_reclaimer(std::function<void()> reclaim) {
    reclaim_ = std::move(reclaim);
  }

  absl::StatusOr<Charge> ChargeFor(size_t bytes) {
    if (bytes > left() && reclaim_ != nullptr) reclaim_();
    if (bytes > left()) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "it needs ", bytes, " bytes, but rank ", rank_, " has only ", left(),
          " left of its budget of ", limit_,
          "; drop other channels or regions, or raise PCOMM_MEMORY_BUDGET"));
    }
    used_ += bytes;
    return Charge(this, bytes);
  }

  size_t used() const { return used_; }
  size_t left() const { return limit_ - used_; }

 private:
  int rank_;
  size_t limit_;
  size_t used_ = 0;
  std::function<void()> reclaim_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_MEMORY_BUDGET_H_
