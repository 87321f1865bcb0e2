// A schedule is one rank's part in a collective. It is plain data that holds no
// address, so any number of operations can run it, each on its own buffers.
//
// A schedule is a list of rounds, and a round is a list of steps. A long step
// is cut into chunks, and a round takes one chunk of each step in every turn:
//
//                          turn 0    turn 1    turn 2
//   send                   chunk 0   chunk 1
//   receive, which lags              chunk 0   chunk 1
//
// So "receive from the parent, send to the child" is a pipeline, and "send,
// receive" is an exchange that channels of any depth survive. An operation only
// ever waits for its current chunk.

#ifndef PCOMM_COLLECTIVE_SCHEDULE_H_
#define PCOMM_COLLECTIVE_SCHEDULE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "pcomm/collective/erased.h"
#include "pcomm/collective/topology.h"

namespace pcomm::collective_internal {

// A transfer of up to this size is one message, on a channel with small slots.
inline constexpr size_t kSmallTransfer = 4 << 10;

// Describes the slots of the channels that take the larger transfers.
struct BulkSlots {
  size_t size;
  int depth;

  // Between cores the slots have to stay in the cache; between hosts they have
  // to cover the round trip.
  static BulkSlots For(const Topology& topology) {
    return topology.spans_hosts() ? BulkSlots{128 << 10, 4}
                                  : BulkSlots{kLargestReducedElement, 8};
  }
};

// Names a buffer of the running operation. Steps write only to the output and
// to the scratch. kInitial is the one element that starts an exclusive scan.
enum class BufferId : uint8_t { kInput, kOutput, kScratch, kInitial };

// Names a range of bytes in one of those buffers.
struct Slice {
  BufferId buffer = BufferId::kOutput;
  size_t offset = 0;
  size_t size = 0;

  Slice Part(size_t at, size_t part_size) const {
    return {buffer, offset + at, part_size};
  }
  bool empty() const { return size == 0; }
  bool operator==(const Slice&) const = default;
};

// Says which operand of the reduction a message is, if it is one.
enum class Operand : uint8_t { kNone, kLeft, kRight };

enum class StepKind : uint8_t {
  // Sends the source to rank `to`.
  kSend,
  // Writes a message of rank `from` to the target. If the message is an
  // operand, the source is the other one.
  kReceive,
  // Combines a message of rank `from` with the source, straight into a message
  // to rank `to`.
  kRelay,

  // The remaining kinds are local, and are never cut into chunks.

  // Copies the source to the target, which may overlap it.
  kCopy,
  // Fills the target with zeros.
  kZero,
  // Fills the target with copies of the element at the source.
  kRepeat,
  // If the input overlaps the output, moves the input to the target, where all
  // later steps then read it.
  kRelocateInput,
  // Writes the schedule's count checksum to the target; see counts.h.
  kStoreChecksum,
  // Fails unless the checksums of all ranks have cancelled out at the source.
  kVerifyChecksum,
};

struct Step {
  StepKind kind;
  BufferId source = BufferId::kOutput;
  BufferId target = BufferId::kOutput;
  Operand message = Operand::kNone;
  // The chunks of a lagging step come one turn late, so sends keep ahead of it.
  bool lags = false;
  bool ends_round = false;
  int from = kNobody;
  int to = kNobody;
  size_t source_offset = 0;
  size_t target_offset = 0;
  size_t size = 0;
  size_t chunk_size = 0;

  bool is_local() const { return kind >= StepKind::kCopy; }
};

// Only a Planner writes a schedule.
class Schedule {
 public:
  std::span<const Step> steps() const { return steps_; }

  // Returns whether the schedule begins with the argument check.
  bool checked() const { return checked_; }
  uint64_t count_checksum() const { return count_checksum_; }

  // Returns how many bytes of scratch an operation needs, given whether its
  // input overlaps its output.
  size_t ScratchSize(bool overlapping) const {
    return scratch_size_ + (overlapping ? overlap_scratch_size_ : 0);
  }

 private:
  friend class Planner;

  std::vector<Step> steps_;
  size_t scratch_size_ = 0;
  size_t overlap_scratch_size_ = 0;
  uint64_t count_checksum_ = 0;
  bool checked_ = false;
};

// Names the part of a step that one turn carries out.
struct Chunk {
  const Step* step = nullptr;  // It is null at the schedule's end.
  size_t offset = 0;
  size_t size = 0;
};

// Keeps an operation's position in its schedule.
class ChunkIterator {
 public:
  ChunkIterator() = default;
  // The schedule must not change while it is walked.
  explicit ChunkIterator(const Schedule& schedule)
      : round_(schedule.steps().data()),
        step_(round_),
        end_(round_ + schedule.steps().size()) {}

  // Returns the chunk that is due. It stays due until Next is called.
  Chunk Current() {
    for (; step_ != end_; Next()) {
      const Step& step = *step_;
      if (step.lags && turn_ == 0) {
        needs_another_turn_ = true;
        continue;
      }
      const size_t offset = (turn_ - (step.lags ? 1 : 0)) * step.chunk_size;
      if (offset > 0 && offset >= step.size) continue;
      const size_t size = std::min(step.chunk_size, step.size - offset);
      needs_another_turn_ |= offset + size < step.size;
      return {&step, offset, size};
    }
    return {};
  }

  void Next() {
    const bool ends_round = step_->ends_round;
    if (++step_ != end_ && !ends_round) return;
    if (needs_another_turn_) {
      step_ = round_;
      ++turn_;
    } else {
      round_ = step_;
      turn_ = 0;
    }
    needs_another_turn_ = false;
  }

 private:
  const Step* round_ = nullptr;  // It is the current round's first step.
  const Step* step_ = nullptr;
  const Step* end_ = nullptr;
  size_t turn_ = 0;
  bool needs_another_turn_ = false;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_SCHEDULE_H_
