#include "pcomm/carrier/pool.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "pcomm/base/status_macros.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {
namespace {

// Two lines, because processors fetch lines in pairs.
constexpr size_t kBlockGranule = 2 * kCacheLine;
constexpr size_t kSegmentGranule = 64 << 10;
constexpr size_t kLeastSegment = 256 << 10;
constexpr size_t kLargestSpare = 16 << 20;

}  // namespace

Block::~Block() {
  if (!set_aside_) pool_.Free(*this);
}

absl::StatusOr<std::shared_ptr<Block>> Pool::Allocate(size_t size) {
  size = RoundUp(std::max<size_t>(size, 1), kBlockGranule);
  auto best_fit = gaps_by_size_.lower_bound({size, {}});
  if (best_fit == gaps_by_size_.end()) {
    PCOMM_RETURN_IF_ERROR(AddSegment(size));
    best_fit = gaps_by_size_.lower_bound({size, {}});
  }
  const auto [gap_size, place] = *best_fit;
  EraseGap(place, gap_size);
  if (gap_size > size) {
    InsertGap({place.segment, place.offset + size}, gap_size - size);
  }
  if (spare_ == place.segment) spare_ = 0;
  return std::make_shared<Block>(*this, *segments_.at(place.segment),
                                 place.segment, place.offset, size);
}

std::shared_ptr<Block> Pool::Wrap(std::unique_ptr<Segment> segment) {
  struct Wrapped {
    Wrapped(Pool& pool, uint64_t id, std::unique_ptr<Segment> owned)
        : segment(std::move(owned)),
          block(pool, *segment, id, 0, segment->bytes().size()) {
      block.SetAside();
    }
    std::unique_ptr<Segment> segment;
    Block block;
  };
  const auto wrapped =
      std::make_shared<Wrapped>(*this, ++last_segment_id_, std::move(segment));
  return {wrapped, &wrapped->block};
}

absl::Status Pool::AddSegment(size_t least_size) {
  // Growing by an eighth keeps both the segments and the waste few.
  size_t size = std::max({least_size, kLeastSegment, segment_bytes_ / 8});
  size = RoundUp(size, size >= kHugePage ? kHugePage : kSegmentGranule);
  absl::StatusOr<std::unique_ptr<Segment>> segment = factory_(size);
  if (const size_t tight = RoundUp(least_size, kSegmentGranule);
      !segment.ok() && tight < size) {
    size = tight;
    segment = factory_(size);
  }
  PCOMM_RETURN_IF_ERROR(segment.status());
  segments_[++last_segment_id_] = *std::move(segment);
  segment_bytes_ += size;
  InsertGap({last_segment_id_, 0}, size);
  return absl::OkStatus();
}

void Pool::RemoveSegment(uint64_t id) {
  const size_t size = segments_.at(id)->bytes().size();
  EraseGap({id, 0}, size);
  segment_bytes_ -= size;
  segments_.erase(id);
}

void Pool::Free(const Block& block) {
  Place place = {block.segment_id_, block.offset()};
  size_t size = block.size();
  if (const auto after =
          gaps_by_place_.find({place.segment, place.offset + size});
      after != gaps_by_place_.end()) {
    size += after->second;
    EraseGap(after->first, after->second);
  }
  if (const auto next = gaps_by_place_.lower_bound(place);
      next != gaps_by_place_.begin()) {
    const auto [before, before_size] = *std::prev(next);
    if (Place{before.segment, before.offset + before_size} == place) {
      EraseGap(before, before_size);
      place = before;
      size += before_size;
    }
  }
  InsertGap(place, size);
  if (size == block.segment().bytes().size()) {
    if (size > kLargestSpare) return RemoveSegment(place.segment);
    if (spare_ != 0) RemoveSegment(spare_);
    spare_ = place.segment;
  }
  std::memset(block.data(), 0, block.size());
}

void Pool::InsertGap(Place place, size_t size) {
  gaps_by_place_.emplace(place, size);
  gaps_by_size_.emplace(size, place);
}

void Pool::EraseGap(Place place, size_t size) {
  gaps_by_place_.erase(place);
  gaps_by_size_.erase({size, place});
}

}  // namespace pcomm::internal
