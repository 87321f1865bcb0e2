#include "pcomm/collective/routes.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "pcomm/base/traffic.h"
#include "pcomm/collective/plan_identity.h"
#include "pcomm/core/group.h"

namespace pcomm::collective_internal {
namespace {

static_assert(kSmallTransfer + PlanChoices::kMostBytes + kLongestTypeName <=
              internal::Board::kLargestSmallPost);
static_assert(sizeof(ChunkHeader) == internal::BoardEnd::kHeaderSize);

// A round that lags posts a chunk while the last one is still unread.
constexpr size_t kFewestSlots = 2;
constexpr size_t kMostSlots = 8;
static_assert(kMostSlots <= internal::BoardEnd::kDepth);

// Sets `limit` below `size`. Returns false if the schedule allows no such
// limit.
bool LowerBelow(size_t size, const Schedule& schedule, ChunkLimit& limit) {
  if (!schedule.checked() || size <= schedule.least_limit()) return false;
  limit.Lower(static_cast<uint8_t>(std::bit_width(size - 1) - 1));
  return true;
}

}  // namespace

[[gnu::noinline]] absl::Status Routes::OpenBoard() {
  std::vector<int> members(topology_.local_size());
  for (int local = 0; local < topology_.local_size(); ++local)
    members[local] = topology_.RankOfLocal(local);
  PCOMM_ASSIGN_OR_RETURN(
      board_,
      internal::Board::Open(group_, members, internal::kChannelOfCollectives));
  operands_.resize(members.size());
  return absl::OkStatus();
}

absl::StatusOr<ChunkLimit> Routes::Provide(const Schedule& schedule) {
  PCOMM_RETURN_IF_ERROR(ProvideBoard());
  ChunkLimit limit;
  if (!schedule.has_bulk()) return limit;
  const size_t room =
      topology_.spans_hosts() ? FitChannels(schedule, limit) : SIZE_MAX;
  if (board_ != nullptr)
    PCOMM_RETURN_IF_ERROR(BorrowBuffer(schedule, room, limit));
  return limit;
}

size_t Routes::FitChannels(const Schedule& schedule, ChunkLimit& limit) {
  size_t cost = channels_.CostOfOpening(schedule, limit);
  if (cost == 0) return SIZE_MAX;
  const size_t left = BudgetLeft(group_);
  const size_t least_buffer =
      board_ == nullptr ? 0 : kFewestSlots * schedule.least_limit();
  size_t chunk = 0;
  for (const Step& step : schedule.steps()) {
    if (!step.is_local())
      chunk = std::max(chunk, std::min(step.size, step.chunk_size));
  }
  for (; cost + least_buffer > left && LowerBelow(chunk, schedule, limit);
       chunk = limit.bytes()) {
    cost = channels_.CostOfOpening(schedule, limit);
  }
  return left - std::min(left, cost);
}

absl::Status Routes::BorrowBuffer(const Schedule& schedule, size_t room,
                                  ChunkLimit& limit) {
  size_t slot_size = 0;
  size_t posts = 0;
  for (const Step& step : schedule.steps()) {
    if (!step.sends() || step.size * step.parts <= kSmallTransfer ||
        topology_.IsRemote(step.to))
      continue;
    const size_t chunk = std::min(step.size, schedule.ChunkSizeOf(step, limit));
    slot_size = std::max(slot_size, chunk * step.parts);
    posts += (step.size + chunk - 1) / chunk;
  }
  if (posts == 0) return absl::OkStatus();
  // Ranks that deal advance together, so more slots would only crowd the
  // caches.
  const size_t most_slots =
      schedule.parts().size() > 2 ? kFewestSlots : kMostSlots;
  size_t slots = std::clamp(std::bit_ceil(posts), kFewestSlots, most_slots);
  while (true) {
    const bool is_least =
        slots == kFewestSlots &&
        (!schedule.checked() || slot_size <= schedule.least_limit());
    if (slot_size * slots <= room || is_least) {
      absl::Status borrowed = board_->BorrowBuffer(slot_size, slots);
      if (!absl::IsResourceExhausted(borrowed) || is_least) return borrowed;
    }
    if (slots > kFewestSlots) {
      slots /= 2;
    } else if (LowerBelow(slot_size, schedule, limit)) {
      slot_size = limit.bytes();
    }
  }
}

}  // namespace pcomm::collective_internal
