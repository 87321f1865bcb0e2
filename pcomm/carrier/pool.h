// Hands out zeroed blocks of the memory that a carrier can move, so that a
// channel costs no mapping, descriptor or registration of its own.

#ifndef PCOMM_CARRIER_POOL_H_
#define PCOMM_CARRIER_POOL_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <tuple>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"

namespace pcomm::internal {

// A large piece of zeroed memory of a carrier's own kind, aligned to a cache
// line at least.
class Segment {
 public:
  virtual ~Segment() = default;
  virtual std::span<std::byte> bytes() const = 0;
};

class Pool;

// Part of a segment. It returns to its pool, which must outlive it.
class Block {
 public:
  Block(Pool& pool, Segment& segment, uint64_t segment_id, size_t offset,
        size_t size)
      : pool_(pool),
        segment_(segment),
        segment_id_(segment_id),
        offset_(offset),
        size_(size) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  std::byte* data() const { return segment_.bytes().data() + offset_; }
  size_t size() const { return size_; }
  Segment& segment() const { return segment_; }
  uint64_t segment_id() const { return segment_id_; }
  size_t offset() const { return offset_; }

  // For memory that a peer may still read or write: it stays as it is, and is
  // not handed out again.
  void SetAside() { set_aside_ = true; }

 private:
  friend class Pool;

  Pool& pool_;
  Segment& segment_;
  uint64_t segment_id_;
  size_t offset_;
  size_t size_;
  bool set_aside_ = false;
};

// Part of a block, which it keeps alive.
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

  // Makes a segment of the given size, a multiple of 64 KiB.
  using SegmentFactory =
      std::function<absl::StatusOr<std::unique_ptr<Segment>>(size_t)>;

  explicit Pool(SegmentFactory factory) : factory_(std::move(factory)) {}

  // Blocks are shared because a carrier holds one while it reads from it.
  absl::StatusOr<std::shared_ptr<Block>> Allocate(size_t size);

  // One block of all of a segment that is not the pool's, and goes with it.
  std::shared_ptr<Block> Wrap(std::unique_ptr<Segment> segment);

  size_t segment_bytes() const { return segment_bytes_; }

 private:
  friend class Block;

  struct Place {
    uint64_t segment;
    size_t offset;
    auto operator<=>(const Place&) const = default;
  };

  absl::Status AddSegment(size_t least_size);
  void RemoveSegment(uint64_t id);
  void Free(const Block& block);
  void InsertGap(Place place, size_t size);
  void EraseGap(Place place, size_t size);

  SegmentFactory factory_;
  absl::flat_hash_map<uint64_t, std::unique_ptr<Segment>> segments_;
  uint64_t last_segment_id_ = 0;
  // An empty segment that is kept, so that a channel which opens and closes
  // again and again does not make one each time; or 0.
  uint64_t spare_ = 0;
  size_t segment_bytes_ = 0;
  absl::btree_map<Place, size_t> gaps_by_place_;
  absl::btree_set<std::pair<size_t, Place>> gaps_by_size_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CARRIER_POOL_H_
