// The pool hands out zeroed blocks of the memory that a carrier can move, so
// that a channel costs no mapping, descriptor or registration of its own.
//
// Each byte of a segment is in one of four states:
//
//            Allocate, CommitSome           drop a large block
//   released --------------------> in use ---------------------> dirty
//      ^                            ^  |                          | |
//      |                   Allocate |  | drop a small block       | |
//      |     the cache overflows    |  v          ScrubSome       | |
//      +-------------------------- cached <-----------------------+ |
//      +------------------------------------------------------------+
//               ScrubSome, if the block is larger than the cache
//
// Released memory has no pages. Cached memory is zeroed and keeps its pages, so
// that it is reused without a system call. Once nothing is dirty, the pool
// holds the pages that blocks lie on, and at most kCacheSize more. Small blocks
// in pinned memory are the exception: each keeps its whole segment of 256 KiB.
//
// All calls are made under the job's lock, except for Block::CommitSome.

#ifndef PCOMM_MEMORY_POOL_H_
#define PCOMM_MEMORY_POOL_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace pcomm::internal {

// A segment is a large piece of memory of a carrier's own kind. It starts out
// zeroed, and is aligned to a cache line at least.
class Segment {
 public:
  virtual ~Segment() = default;
  virtual std::span<std::byte> bytes() const = 0;

  // Fails if the machine could not bear `size` more bytes of this kind. Any
  // thread may call it.
  virtual absl::Status CheckHeadroom(size_t /*size*/) const {
    return absl::OkStatus();
  }

  // Gives pages to a range without changing its contents. Any thread may call
  // it. Both this call and Release take an offset at a page boundary.
  virtual absl::Status Commit(size_t /*offset*/, size_t /*size*/) const {
    return absl::OkStatus();
  }

  // Returns whole pages to the system. They read as zeros afterwards.
  virtual void Release(size_t offset, size_t size);

  // A pinned segment needs all of its pages while any part of it is in use. The
  // pool calls Release on it only to prepare its destruction.
  virtual bool pinned() const { return false; }
};

class Pool;

// A block is part of a segment. It returns to its pool, which must outlive it.
// Dropping it is quick whatever its size.
class Block {
 public:
  Block(Pool& pool, Segment& segment, uint64_t segment_id, size_t offset,
        size_t size, bool committed)
      : pool_(pool),
        segment_(segment),
        segment_id_(segment_id),
        offset_(offset),
        size_(size),
        committed_size_(committed ? size : 0) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  std::byte* data() const { return segment_.bytes().data() + offset_; }
  size_t size() const { return size_; }
  Pool& pool() const { return pool_; }
  Segment& segment() const { return segment_; }
  uint64_t segment_id() const { return segment_id_; }
  size_t offset() const { return offset_; }

  // Returns whether all of the block has pages. A block works without them, but
  // a shortage of memory then kills the process instead of failing a call.
  bool committed() const { return committed_size_ == size_; }

  // Commits the next Pool::kStep bytes, or fails with ResourceExhausted. It
  // needs no lock, as long as only one thread uses this block.
  absl::Status CommitSome();
  // Commits the rest of the block, however long that takes.
  absl::Status CommitAll();

  // Keeps the block's memory as it is for ever, because a peer may still read
  // or write it.
  void SetAside() { set_aside_ = true; }

 private:
  friend class Pool;

  Pool& pool_;
  Segment& segment_;
  uint64_t segment_id_;
  size_t offset_;
  size_t size_;
  size_t committed_size_;
  bool set_aside_ = false;
};

// A slice is part of a block, which it keeps alive.
struct Slice {
  static Slice Of(std::shared_ptr<Block> block) {
    const size_t size = block->size();
    return {std::move(block), 0, size};
  }

  std::span<std::byte> bytes() const { return {block->data() + offset, size}; }

  std::shared_ptr<Block> block;
  size_t offset = 0;
  size_t size = 0;
};

class Pool {
 public:
  static constexpr size_t kHugePage = 2 << 20;
  // A block of up to this size is committed and zeroed on the spot.
  static constexpr size_t kLargestSmallBlock = 1 << 20;
  // CommitSome and ScrubSome each work on this many bytes.
  static constexpr size_t kStep = kHugePage;
  static constexpr size_t kCacheSize = 16 << 20;

  // Makes a segment of the given size, a multiple of 64 KiB.
  using SegmentFactory =
      std::function<absl::StatusOr<std::unique_ptr<Segment>>(size_t)>;

  // The pool first asks `dedicated`, if there is one, for every block of more
  // than 64 KiB. That factory returns a pinned segment of at least the given
  // size, which then holds this block alone, or null to decline.
  explicit Pool(SegmentFactory shared, SegmentFactory dedicated = nullptr)
      : shared_factory_(std::move(shared)),
        dedicated_factory_(std::move(dedicated)) {}

  // Returns a zeroed block, which may still have to be committed if it is
  // large. Blocks are shared because a carrier holds one while it reads from
  // it.
  //
  // The call is quick, provided that the caller scrubs as much as it commits.
  // Otherwise it scrubs up to `size` bytes itself, so that dirty memory cannot
  // pile up.
  absl::StatusOr<std::shared_ptr<Block>> Allocate(size_t size);

  // Makes one block of a whole segment, which is destroyed with that block.
  std::shared_ptr<Block> Wrap(std::unique_ptr<Segment> segment);

  bool NeedsScrub() const { return !dirty_.empty(); }
  // Zeroes or releases the next kStep bytes of the blocks that were dropped.
  void ScrubSome();

  // Returns the address space that the pool takes, with or without pages.
  size_t segment_bytes() const { return segment_bytes_; }

 private:
  friend class Block;

  struct Place {
    uint64_t segment;
    size_t offset;
    auto operator<=>(const Place&) const = default;
  };

  enum class State {
    kReleased,
    kCached,
    kSpare,  // The gap is a whole dedicated segment, and is otherwise cached.
  };

  // A gap is free memory. It merges only with neighbours in the same state.
  struct Gap {
    size_t size;
    State state;
    size_t evictable = 0;  // This much could go back to the system.
    uint64_t age = 0;      // The gap with the lowest number is evicted first.
  };

  struct Dirty {
    Place place;
    size_t size;
    bool keeps_pages;  // It goes to the cache.
    size_t scrubbed = 0;
  };

  struct OwnedSegment {
    std::unique_ptr<Segment> segment;
    bool dedicated;
  };

  void ScrubBeforeAllocating(size_t size);
  absl::StatusOr<std::shared_ptr<Block>> AllocateDedicated(size_t size);
  absl::StatusOr<std::shared_ptr<Block>> AllocateReleased(size_t size);
  absl::Status Prepare(Place place, size_t size, bool commit);
  std::shared_ptr<Block> NewBlock(Place place, size_t size, bool committed);

  absl::Status AddSharedSegment(size_t least_size);
  uint64_t AddSegment(std::unique_ptr<Segment> segment, bool dedicated);
  void RemoveSegment(uint64_t id);
  Segment& SegmentAt(Place place) const;

  void Free(const Block& block);
  void Cache(Place place, size_t size);
  void TrimCache();
  void AddReleased(Place place, size_t size);

  // Returns the smallest gap in `state` that has `size` bytes.
  std::optional<Place> FindGap(State state, size_t size) const;
  // Takes `size` bytes from the start of a gap.
  void TakeFromGap(Place place, size_t size);
  void InsertGap(Place place, size_t size, State state);
  Gap EraseGap(Place place);

  SegmentFactory shared_factory_;
  SegmentFactory dedicated_factory_;
  std::map<uint64_t, OwnedSegment> segments_;
  uint64_t last_segment_id_ = 0;
  size_t segment_bytes_ = 0;
  bool shares_pinned_segments_ = false;
  // Asking for the headroom is too slow to be done for every small block.
  size_t bytes_since_headroom_check_ = kLargestSmallBlock;

  std::map<Place, Gap> gaps_;
  std::set<std::tuple<State, size_t, Place>> gaps_by_size_;
  std::map<uint64_t, Place> evictable_by_age_;
  uint64_t last_age_ = 0;
  size_t evictable_bytes_ = 0;

  std::deque<Dirty> dirty_;
  // This much was allocated beside dirty memory, and not matched by scrubbing.
  size_t scrub_debt_ = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_MEMORY_POOL_H_
