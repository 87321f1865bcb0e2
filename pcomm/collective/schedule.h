// One rank's part in a collective, and how far it has got.
//
// A schedule is a list of rounds, and a round a list of transfers. A round goes
// through its transfers once for each chunk: the first chunk of each, then the
// second of each. So "receive from the parent, send to the child" is a
// pipeline, and "send, receive" an exchange that channels of any depth survive.
// Only the current piece is ever waited for.

#ifndef PCOMM_COLLECTIVE_SCHEDULE_H_
#define PCOMM_COLLECTIVE_SCHEDULE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "pcomm/collective/erased.h"
#include "pcomm/collective/topology.h"

namespace pcomm::collective_internal {

// A transfer of up to this size is one message, on a channel with small slots.
inline constexpr size_t kSmallTransfer = 4 << 10;

// The slots of the channels that take the larger ones.
struct BulkSlots {
  size_t size;
  int depth;

  // Between cores they have to stay in the cache; between hosts they have to
  // cover the round trip.
  static BulkSlots For(const Topology& topology) {
    return topology.spans_hosts() ? BulkSlots{128 << 10, 4}
                                  : BulkSlots{kLargestReducedElement, 8};
  }
};

// Which operand of a reduction a message is.
enum class Operand : uint8_t { kNone, kLeft, kRight };

// Reads a message from `from` or else `source`, or combines the two. Writes a
// message to `to`, or else `target`.
struct Transfer {
  int from = kNobody;
  int to = kNobody;
  const std::byte* source = nullptr;
  std::byte* target = nullptr;
  size_t size = 0;
  Operand message = Operand::kNone;
  // Its chunks come one turn late, so that sends keep ahead of it.
  bool lags = false;
};

// One chunk of a transfer.
struct Piece {
  const Transfer* transfer = nullptr;  // Null at the schedule's end.
  size_t offset = 0;
  size_t size = 0;
};

class Schedule {
 public:
  explicit Schedule(BulkSlots slots) : slot_size_(slots.size) {}

  // Empties it. Chunks will be multiples of `grain` bytes.
  void Reset(size_t grain) {
    grain_ = grain;
    entries_.clear();
    Rewind();
  }

  size_t grain() const { return grain_; }

  // An empty transfer is one empty message.
  void Add(const Transfer& transfer) {
    const bool whole = transfer.size <= kSmallTransfer ||
                       (transfer.from == kNobody && transfer.to == kNobody);
    entries_.push_back({transfer, whole ? kSmallTransfer + transfer.size
                                        : ChunkOf(transfer.size)});
  }
  void EndRound() {
    if (!entries_.empty()) entries_.back().ends_round = true;
  }
  size_t CountChunks(size_t size) const {
    return (size + ChunkOf(size) - 1) / ChunkOf(size);
  }

  void Rewind() { cursor_ = {}; }

  // The piece that is due. It stays so until Pass is called.
  Piece Due() {
    for (; cursor_.entry < entries_.size(); Pass()) {
      const Entry& entry = entries_[cursor_.entry];
      const Transfer& transfer = entry.transfer;
      if (transfer.lags && cursor_.turn == 0) {
        cursor_.unfinished = true;
        continue;
      }
      const size_t offset =
          (cursor_.turn - (transfer.lags ? 1 : 0)) * entry.chunk;
      if (offset > 0 && offset >= transfer.size) continue;
      const size_t size = std::min(entry.chunk, transfer.size - offset);
      cursor_.unfinished |= offset + size < transfer.size;
      return {&transfer, offset, size};
    }
    return {};
  }

  void Pass() {
    const bool ends_round = entries_[cursor_.entry].ends_round;
    ++cursor_.entry;
    if (!ends_round && cursor_.entry < entries_.size()) return;
    cursor_ = cursor_.unfinished
                  ? Cursor{cursor_.round, cursor_.round, cursor_.turn + 1}
                  : Cursor{cursor_.entry, cursor_.entry};
  }

 private:
  struct Entry {
    Transfer transfer;
    size_t chunk;
    bool ends_round = false;
  };
  struct Cursor {
    size_t round = 0;  // Its first entry.
    size_t entry = 0;
    size_t turn = 0;
    bool unfinished = false;  // The round needs another turn.
  };

  // Both ends work it out from the size alone. A transfer that would fill few
  // slots is cut finer, so that they can still work at the same time.
  size_t ChunkOf(size_t size) const {
    constexpr size_t kChunksWanted = 4;
    const size_t chunk =
        std::clamp(size / kChunksWanted, slot_size_ / 4, slot_size_);
    return std::max(chunk - chunk % grain_, grain_);
  }

  size_t slot_size_;
  size_t grain_ = 1;
  std::vector<Entry> entries_;
  Cursor cursor_;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_SCHEDULE_H_
