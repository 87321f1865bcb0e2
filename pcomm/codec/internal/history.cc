#include "pcomm/codec/internal/history.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/codec/internal/buffer.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/model.h"
#include "pcomm/codec/options.h"

namespace pcomm::codec::internal {
namespace {

// A page's first use costs more than coding it does, so this much of each slot
// is paid for at set-up. A generous limit still takes no memory until needed.
constexpr size_t kTouchedBytes = 1 << 20;

size_t UsefulDepth(const Options& options) {
  switch (options.mode) {
    case Mode::kRaw:
    case Mode::kLz4:
    case Mode::kZstd:
      return 0;
    case Mode::kDeltaLz4:
    case Mode::kDeltaZstd:
      return 1;
    case Mode::kPredict:
    case Mode::kAuto:
      break;
  }
  return std::max<size_t>(1, MaxOrder(options.type));
}

}  // namespace

absl::StatusOr<HistoryPlan> PlanHistory(const Options& options) {
  if (ElementBytes(options.type) == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("unknown element type ", options.type));
  }
  if (options.mode > Mode::kPredict) {
    return absl::InvalidArgumentError(
        absl::StrCat("unknown codec mode ", options.mode));
  }
  if (options.max_message_bytes == 0 ||
      options.max_message_bytes > kMessageBytesLimit) {
    return absl::InvalidArgumentError(
        absl::StrCat("max_message_bytes is ", options.max_message_bytes,
                     ", but must be from 1 to ", kMessageBytesLimit));
  }
  // With an odd number of lines to a slot, the same element of different
  // messages never competes for one cache set.
  const size_t slot_bytes =
      (DivideRoundingUp(options.max_message_bytes, kCacheLineBytes) | 1) *
      kCacheLineBytes;
  const size_t useful = UsefulDepth(options);
  const size_t depth = std::min(useful, options.max_history_bytes / slot_bytes);
  if (depth == 0 && useful > 0 && options.mode != Mode::kAuto) {
    return absl::InvalidArgumentError(
        absl::StrCat("mode ", ModeName(options.mode), " needs at least ",
                     slot_bytes, " bytes of history, but max_history_bytes is ",
                     options.max_history_bytes));
  }
  return HistoryPlan{.depth = depth, .slot_bytes = slot_bytes};
}

absl::StatusOr<History> History::Create(const Options& options) {
  const absl::StatusOr<HistoryPlan> plan = PlanHistory(options);
  if (!plan.ok()) return plan.status();
  absl::StatusOr<Buffer> memory =
      Buffer::Create((plan->depth + 1) * plan->slot_bytes);
  if (!memory.ok()) return memory.status();
  return History(*plan, *std::move(memory));
}

History::History(const HistoryPlan& plan, Buffer memory)
    : memory_(std::move(memory)), plan_(plan) {
  for (size_t i = 0; i <= plan.depth; ++i) {
    slots_[i] = &memory_.span()[i * plan.slot_bytes];
    if (plan.depth > 0) {
      std::fill_n(slots_[i], std::min(plan.slot_bytes, kTouchedBytes), 0);
    }
  }
}

Past History::View(size_t message_bytes) {
  const size_t readable =
      DivideRoundingUp(message_bytes, kCacheLineBytes) * kCacheLineBytes;
  for (size_t i = 0; i < count_; ++i) {
    if (filled_bytes_[i] >= readable) continue;
    std::fill(slots_[i] + filled_bytes_[i], slots_[i] + readable, 0);
    filled_bytes_[i] = readable;
  }
  return {slots_.data(), count_};
}

void History::Push(size_t message_bytes) {
  count_ = std::min(count_ + 1, plan_.depth);
  for (size_t i = plan_.depth; i > 0; --i) {
    std::swap(slots_[i], slots_[i - 1]);
    filled_bytes_[i] = filled_bytes_[i - 1];
  }
  filled_bytes_[0] = message_bytes;
}

}  // namespace pcomm::codec::internal
