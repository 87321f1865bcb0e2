#include "pcomm/memory/pool.h"

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {
namespace {

// Blocks lie two cache lines apart, because processors fetch lines in pairs.
constexpr size_t kBlockGranule = 2 * kCacheLine;
constexpr size_t kSegmentGranule = 64 << 10;
constexpr size_t kLeastSegment = 256 << 10;
// Other processes may take the memory while a large block is being committed.
constexpr size_t kHeadroomCheckInterval = 16 * Pool::kStep;

size_t PageSize() { return static_cast<size_t>(getpagesize()); }

struct PageRange {
  size_t size() const { return end - begin; }
  size_t begin;
  size_t end;
};

// Returns the whole pages within a range. If there are none, the result is
// empty and still lies within the range.
PageRange PagesWithin(size_t offset, size_t size) {
  const size_t end = offset + size;
  const size_t begin = std::min(RoundUp(offset, PageSize()), end);
  return {begin, std::max(begin, end - end % PageSize())};
}

void Zero(const Segment& segment, size_t offset, size_t size) {
  std::memset(segment.bytes().data() + offset, 0, size);
}

}  // namespace

void Segment::Release(size_t offset, size_t size) { Zero(*this, offset, size); }

Block::~Block() {
  if (!set_aside_) pool_.Free(*this);
}

absl::Status Block::CommitSome() {
  const size_t rest = size_ - committed_size_;
  if (rest == 0) return absl::OkStatus();
  // Pool::Allocate has made the first check.
  if (committed_size_ > 0 && committed_size_ % kHeadroomCheckInterval == 0) {
    PCOMM_RETURN_IF_ERROR(segment_.CheckHeadroom(rest));
  }
  const size_t step = std::min(rest, Pool::kStep);
  PCOMM_RETURN_IF_ERROR(segment_.Commit(offset_ + committed_size_, step));
  committed_size_ += step;
  return absl::OkStatus();
}

absl::Status Block::CommitAll() {
  while (!committed()) PCOMM_RETURN_IF_ERROR(CommitSome());
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Block>> Pool::Allocate(size_t size) {
  size = RoundUp(std::max<size_t>(size, 1), kBlockGranule);
  if (NeedsScrub()) ScrubBeforeAllocating(size);
  if (const std::optional<Place> place = FindGap(State::kCached, size)) {
    TakeFromGap(*place, size);
    return NewBlock(*place, size, /*committed=*/true);
  }
  if (dedicated_factory_ != nullptr && size > kSegmentGranule) {
    absl::StatusOr<std::shared_ptr<Block>> block = AllocateDedicated(size);
    if (!block.ok() || *block != nullptr) return block;
  }
  return AllocateReleased(size);
}

void Pool::ScrubBeforeAllocating(size_t size) {
  // A block that fits the cache may find its memory among the dirty blocks. A
  // larger one gives the caller the chance to scrub while it commits.
  const size_t due = size <= kCacheSize ? size : std::min(size, scrub_debt_);
  for (size_t done = 0; done < due && NeedsScrub(); done += kStep) ScrubSome();
  if (NeedsScrub()) scrub_debt_ = std::max(scrub_debt_, size);
}

// Returns null if the factory declines.
absl::StatusOr<std::shared_ptr<Block>> Pool::AllocateDedicated(size_t size) {
  if (const std::optional<Place> spare = FindGap(State::kSpare, size);
      spare && gaps_.at(*spare).size < 2 * size) {
    EraseGap(*spare);
    return NewBlock(*spare, size, /*committed=*/true);
  }
  PCOMM_ASSIGN_OR_RETURN(std::unique_ptr<Segment> segment,
                         dedicated_factory_(RoundUp(size, kSegmentGranule)));
  if (segment == nullptr) return nullptr;
  const Place place = {AddSegment(std::move(segment), /*dedicated=*/true), 0};
  const bool is_small = size <= kLargestSmallBlock;
  if (absl::Status ready = Prepare(place, size, is_small); !ready.ok()) {
    RemoveSegment(place.segment);
    return ready;
  }
  return NewBlock(place, size, is_small);
}

absl::StatusOr<std::shared_ptr<Block>> Pool::AllocateReleased(size_t size) {
  if (!FindGap(State::kReleased, size)) {
    PCOMM_RETURN_IF_ERROR(AddSharedSegment(size));
  }
  const Place place = FindGap(State::kReleased, size).value_or(Place());
  const size_t gap_size = gaps_.at(place).size;
  const bool pinned = SegmentAt(place).pinned();
  // One system call commits enough for several small blocks.
  const size_t wanted = std::max(RoundUp(size, PageSize()), kSegmentGranule);
  const size_t taken = pinned ? gap_size : std::min(wanted, gap_size);
  const bool commit = pinned || size <= kLargestSmallBlock;
  TakeFromGap(place, taken);
  if (absl::Status ready = Prepare(place, taken, commit); !ready.ok()) {
    if (commit) SegmentAt(place).Release(place.offset, taken);
    AddReleased(place, taken);
    return ready;
  }
  Cache({place.segment, place.offset + size}, taken - size);
  return NewBlock(place, size, commit);
}

// Checks that the machine can bear a range, and commits it if asked to.
absl::Status Pool::Prepare(Place place, size_t size, bool commit) {
  const Segment& segment = SegmentAt(place);
  bytes_since_headroom_check_ += size;
  if (bytes_since_headroom_check_ > kLargestSmallBlock) {
    PCOMM_RETURN_IF_ERROR(segment.CheckHeadroom(size));
    bytes_since_headroom_check_ = 0;
  }
  return commit ? segment.Commit(place.offset, size) : absl::OkStatus();
}

std::shared_ptr<Block> Pool::NewBlock(Place place, size_t size,
                                      bool committed) {
  return std::make_shared<Block>(*this, SegmentAt(place), place.segment,
                                 place.offset, size, committed);
}

std::shared_ptr<Block> Pool::Wrap(std::unique_ptr<Segment> segment) {
  struct Wrapped {
    Wrapped(Pool& pool, uint64_t id, std::unique_ptr<Segment> owned)
        : segment(std::move(owned)),
          block(pool, *segment, id, 0, segment->bytes().size(),
                /*committed=*/true) {
      block.SetAside();
    }
    std::unique_ptr<Segment> segment;
    Block block;
  };
  const auto wrapped =
      std::make_shared<Wrapped>(*this, ++last_segment_id_, std::move(segment));
  return {wrapped, &wrapped->block};
}

absl::Status Pool::AddSharedSegment(size_t least_size) {
  // Growing by an eighth keeps the segments few. Pinned ones stay small,
  // because one block keeps all of their pages.
  const size_t growth = shares_pinned_segments_ ? 0 : segment_bytes_ / 8;
  size_t size = std::max({least_size, kLeastSegment, growth});
  size = RoundUp(size, size >= kHugePage ? kHugePage : kSegmentGranule);
  absl::StatusOr<std::unique_ptr<Segment>> segment = shared_factory_(size);
  if (const size_t tight = RoundUp(least_size, kSegmentGranule);
      !segment.ok() && tight < size) {
    size = tight;
    segment = shared_factory_(size);
  }
  PCOMM_RETURN_IF_ERROR(segment.status());
  shares_pinned_segments_ = (*segment)->pinned();
  InsertGap({AddSegment(*std::move(segment), /*dedicated=*/false), 0}, size,
            State::kReleased);
  return absl::OkStatus();
}

uint64_t Pool::AddSegment(std::unique_ptr<Segment> segment, bool dedicated) {
  segment_bytes_ += segment->bytes().size();
  segments_[++last_segment_id_] = {std::move(segment), dedicated};
  return last_segment_id_;
}

void Pool::RemoveSegment(uint64_t id) {
  segment_bytes_ -= SegmentAt({id, 0}).bytes().size();
  segments_.erase(id);
}

Segment& Pool::SegmentAt(Place place) const {
  return *segments_.at(place.segment).segment;
}

void Pool::Free(const Block& block) {
  const Place place = {block.segment_id(), block.offset()};
  if (block.size() <= kLargestSmallBlock) {
    Zero(block.segment(), block.offset(), block.size());
    return Cache(place, block.size());
  }
  const bool dedicated = segments_.at(place.segment).dedicated;
  const bool keeps_pages = (block.committed() && block.size() <= kCacheSize) ||
                           (block.segment().pinned() && !dedicated);
  const size_t size =
      dedicated && !keeps_pages ? block.segment().bytes().size() : block.size();
  dirty_.push_back({place, size, keeps_pages});
}

void Pool::ScrubSome() {
  if (dirty_.empty()) return;
  Dirty& dirty = dirty_.front();
  Segment& segment = SegmentAt(dirty.place);
  const size_t offset = dirty.place.offset;
  const PageRange pages = PagesWithin(offset, dirty.size);
  const size_t total = dirty.keeps_pages ? dirty.size : pages.size();
  const size_t step = std::min(kStep, total - dirty.scrubbed);
  if (dirty.keeps_pages) {
    Zero(segment, offset + dirty.scrubbed, step);
  } else {
    segment.Release(pages.begin + dirty.scrubbed, step);
  }
  scrub_debt_ -= std::min(scrub_debt_, step);
  dirty.scrubbed += step;
  if (dirty.scrubbed < total) return;

  const Dirty done = dirty;
  dirty_.pop_front();
  if (dirty_.empty()) scrub_debt_ = 0;
  if (done.keeps_pages) return Cache(done.place, done.size);
  // The block may share its first and its last page with its neighbours.
  const uint64_t id = done.place.segment;
  for (const auto& [begin, end] : {PageRange{offset, pages.begin},
                                   PageRange{pages.end, offset + done.size}}) {
    Zero(segment, begin, end - begin);
    Cache({id, begin}, end - begin);
  }
  AddReleased({id, pages.begin}, pages.size());
}

// Takes back memory that is zeroed and has its pages.
void Pool::Cache(Place place, size_t size) {
  if (size == 0) return;
  if (segments_.at(place.segment).dedicated) {
    InsertGap(place, SegmentAt(place).bytes().size(), State::kSpare);
  } else {
    InsertGap(place, size, State::kCached);
  }
  TrimCache();
}

void Pool::TrimCache() {
  while (evictable_bytes_ > kCacheSize) {
    const Place place = evictable_by_age_.begin()->second;
    const size_t size = EraseGap(place).size;
    Segment& segment = SegmentAt(place);
    if (segment.pinned()) {
      RemoveSegment(place.segment);
      continue;
    }
    PageRange pages = PagesWithin(place.offset, size);
    pages.begin = pages.end - std::min(pages.size(), kStep);
    segment.Release(pages.begin, pages.size());
    InsertGap(place, pages.begin - place.offset, State::kCached);
    InsertGap({place.segment, pages.end}, place.offset + size - pages.end,
              State::kCached);
    AddReleased({place.segment, pages.begin}, pages.size());
  }
}

// Takes back whole pages that were released, and removes their segment if
// nothing else is left of it.
void Pool::AddReleased(Place place, size_t size) {
  InsertGap(place, size, State::kReleased);
  const auto first = gaps_.find({place.segment, 0});
  if (first != gaps_.end() &&
      first->second.size == SegmentAt(place).bytes().size()) {
    EraseGap(first->first);
    RemoveSegment(place.segment);
  }
}

std::optional<Pool::Place> Pool::FindGap(State state, size_t size) const {
  const auto found = gaps_by_size_.lower_bound({state, size, {}});
  if (found == gaps_by_size_.end() || std::get<State>(*found) != state) {
    return std::nullopt;
  }
  return std::get<Place>(*found);
}

void Pool::TakeFromGap(Place place, size_t size) {
  const Gap gap = EraseGap(place);
  InsertGap({place.segment, place.offset + size}, gap.size - size, gap.state);
}

void Pool::InsertGap(Place place, size_t size, State state) {
  if (size == 0) return;
  if (const auto after = gaps_.find({place.segment, place.offset + size});
      after != gaps_.end() && after->second.state == state) {
    size += EraseGap(after->first).size;
  }
  if (const auto next = gaps_.lower_bound(place); next != gaps_.begin()) {
    const auto [before, gap] = *std::prev(next);
    if (gap.state == state &&
        Place{before.segment, before.offset + gap.size} == place) {
      place = before;
      size += EraseGap(before).size;
    }
  }
  Gap gap = {.size = size, .state = state, .age = ++last_age_};
  if (state != State::kReleased) {
    const Segment& segment = SegmentAt(place);
    if (!segment.pinned()) {
      gap.evictable = PagesWithin(place.offset, size).size();
    } else if (size == segment.bytes().size()) {
      gap.evictable = size;
    }
  }
  if (gap.evictable > 0) evictable_by_age_.emplace(gap.age, place);
  evictable_bytes_ += gap.evictable;
  gaps_by_size_.emplace(state, size, place);
  gaps_.emplace(place, gap);
}

Pool::Gap Pool::EraseGap(Place place) {
  const Gap gap = gaps_.extract(place).mapped();
  gaps_by_size_.erase({gap.state, gap.size, place});
  evictable_by_age_.erase(gap.age);
  evictable_bytes_ -= gap.evictable;
  return gap;
}

}  // namespace pcomm::internal
