// This file says what an access does to the memory of its target.

#ifndef PCOMM_WINDOW_ACCESS_H_
#define PCOMM_WINDOW_ACCESS_H_

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "pcomm/reduction/reducer.h"
#include "pcomm/window/piece.h"

namespace pcomm::window_internal {

enum class Action : uint8_t {
  kPut,
  kGet,
  // The rest are atomic among each other, and may fetch what was there before.
  kKeep,
  kReplace,
  kCombine,
  // The operand is an expected value, and then the one that replaces it. It
  // lies in a row, as the place does.
  kCompareAndSwap,
};

constexpr bool IsAtomic(Action action) { return action >= Action::kKeep; }

constexpr size_t OperandSizeOf(Action action, size_t place_size) {
  if (action == Action::kGet || action == Action::kKeep) return 0;
  return action == Action::kCompareAndSwap ? 2 * place_size : place_size;
}

// A combiner is a reducer with the size of its elements. It travels as a code,
// which means the same on every rank.
struct Combiner {
  const collective_internal::Reducer* reducer;
  size_t element_size;
};

// Returns whether a reducer can take elements of that size where they lie.
inline bool IsAlignedFor(size_t element_size, const void* address) {
  const size_t alignment =
      std::min(element_size & -element_size, alignof(std::max_align_t));
  return (std::bit_cast<uintptr_t>(address) & (alignment - 1)) == 0;
}

// Returns nothing for an unknown code. Any thread may call it.
using FindCombiner = std::optional<Combiner> (*)(uint32_t code);

struct Access {
  Action action = Action::kPut;
  uint32_t combiner = 0;  // Only kCombine has one.
  int target = 0;
  Place place = {};    // It is not empty.
  Piece operand = {};  // It has the size that OperandSizeOf gives.
  Piece result = {};   // It has the place's size, or is empty.
};

// Does an atomic access to `memory`, which no other may touch meanwhile. The
// result must not overlap the operand.
void ApplyAtomic(const Access& access, const Piece& memory,
                 FindCombiner find_combiner);

// A completion tells that an access has done with its operand and its result.
class Completion {
 public:
  bool has_ended() const { return has_ended_.load(std::memory_order_acquire); }

  // This is valid once it has ended.
  const absl::Status& status() const { return status_; }

  void End(absl::Status status) {
    status_ = std::move(status);
    has_ended_.store(true, std::memory_order_release);
  }

 private:
  std::atomic<bool> has_ended_ = false;
  absl::Status status_;
};

}  // namespace pcomm::window_internal

#endif  // PCOMM_WINDOW_ACCESS_H_
