// The last few messages of a stream, which both ends keep alike, and the work
// space in which the next one arrives.

#ifndef PCOMM_CODEC_INTERNAL_HISTORY_H_
#define PCOMM_CODEC_INTERNAL_HISTORY_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "pcomm/codec/internal/buffer.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/model.h"
#include "pcomm/codec/options.h"

namespace pcomm::codec::internal {

struct HistoryPlan {
  // How many messages are kept, and the room for each.
  size_t depth = 0;
  size_t slot_bytes = 0;
};

// Checks `options`, and works out how much history they give a stream.
absl::StatusOr<HistoryPlan> PlanHistory(const Options& options);

class History {
 public:
  // Reserves the work space too. Fails if `options` are invalid or memory is
  // short.
  static absl::StatusOr<History> Create(const Options& options);

  // How many messages fit.
  size_t depth() const { return plan_.depth; }

  // The messages as one of `message_bytes` sees them: shorter ones continue
  // with zeros. Valid until the next Push.
  Past View(size_t message_bytes);

  // Work space, as long as any message. Valid until the next Push.
  MutableBytes scratch() { return {slots_[plan_.depth], plan_.slot_bytes}; }

  // Where to put a message before Push: the work space, or null if no messages
  // are kept.
  uint8_t* incoming() { return plan_.depth == 0 ? nullptr : scratch().data(); }

  // Adds the incoming message, in place of the oldest if there is no room.
  void Push(size_t message_bytes);

  void Clear() { count_ = 0; }

 private:
  History(const HistoryPlan& plan, Buffer memory);

  Buffer memory_;
  HistoryPlan plan_;
  size_t count_ = 0;
  // Newest first: each slot, and how far its message and zeros reach. The
  // slot after the last is the work space.
  std::array<uint8_t*, kMaxFloatOrder + 1> slots_ = {};
  std::array<size_t, kMaxFloatOrder + 1> filled_bytes_ = {};
};

}  // namespace pcomm::codec::internal

#endif  // PCOMM_CODEC_INTERNAL_HISTORY_H_
