#ifndef PCOMM_P2P_HISTORY_BUDGET_H_
#define PCOMM_P2P_HISTORY_BUDGET_H_

#include <cstddef>
#include <optional>
#include <utility>

#include "pcomm/codec/options.h"
#include "pcomm/memory/budget.h"
#include "pcomm/p2p/history_protocol.h"

namespace pcomm::internal {

// Lends the histories of one direction what a rank's budget has to spare, up to
// a sixteenth of it. Their owner gives all of that back before the budget
// refuses anything else.
class HistoryBudget {
 public:
  // It returns its bytes when it is destroyed.
  struct Charge {
    Budget::Charge of_share;
    Budget::Charge of_whole;
  };

  explicit HistoryBudget(Budget& whole)
      : whole_(whole), share_(/*rank=*/0, whole.limit() / 16) {}

  // Nothing is reclaimed for the sake of a history.
  std::optional<Charge> TryCharge(size_t bytes) {
    if (bytes > share_.left() || bytes > whole_.left()) return std::nullopt;
    return Charge{*share_.ChargeFor(bytes), *whole_.ChargeFor(bytes)};
  }

  size_t used() const { return share_.used(); }

 private:
  Budget& whole_;
  Budget share_;
};

inline codec::Options OptionsOf(const OpenHistory& open) {
  return {.type = open.type,
          .max_message_bytes = open.capacity,
          .stream_id = open.history};
}

// Returns what a history holds at either end: the fragments that it keeps, its
// work space, and zstd's.
inline size_t MemoryOf(const OpenHistory& open) {
  constexpr size_t kLeastForZstd = 96 << 10;
  return codec::HistoryBytes(OptionsOf(open)) + 5 * size_t{open.capacity} +
         kLeastForZstd;
}

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_HISTORY_BUDGET_H_
