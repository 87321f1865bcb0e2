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
// receive" is an exchange that two slots survive. An operation only ever waits
// for its current chunk. All of a rank's sends within its host share the slots
// of its board, so a round that lags has only one of them.

#ifndef PCOMM_COLLECTIVE_SCHEDULE_H_
#define PCOMM_COLLECTIVE_SCHEDULE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "pcomm/collective/erased.h"
#include "pcomm/collective/topology.h"

namespace pcomm::collective_internal {

// A transfer of up to this size is one message, and needs no borrowed buffer.
inline constexpr size_t kSmallTransfer = 4 << 10;

// Bounds the messages of one operation to a power of two, because some rank has
// no memory for larger ones. The argument check tells all ranks the lowest.
struct ChunkLimit {
  static constexpr uint8_t kNone = 0;

  size_t bytes() const { return bits == kNone ? SIZE_MAX : size_t{1} << bits; }
  void Lower(uint8_t other) {
    if (other != kNone && (bits == kNone || other < bits)) bits = other;
  }

  uint8_t bits = kNone;
};

// Names a buffer of the running operation. Steps do not write to the input.
// kInitial is the one element that starts an exclusive scan, and kAside takes
// an input that overlaps the output.
enum class BufferId : uint8_t { kInput, kOutput, kScratch, kAside, kInitial };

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

// Says what a message is to its receiver: data, an operand of the reduction, or
// nothing new.
enum class Operand : uint8_t { kNone, kLeft, kRight, kIgnored };

enum class StepKind : uint8_t {
  // Sends the source to rank `to`, and to the local ranks after it that make up
  // its `readers`.
  kSend,
  // Writes a message of rank `from` to the target. If the message is an
  // operand, the source is the other one. Of a deal it takes this rank's part.
  kReceive,
  // Combines a message of rank `from` with the source, straight into a message
  // to rank `to`.
  kRelay,
  // Posts a chunk of each of the schedule's parts at once, for the local rank
  // that the part is for. `size` is that of the longest.
  kDeal,
  // Combines `other`, and this rank's part in the deal of every other local
  // rank, in rank order into the target. It finishes the result if `ranks` is
  // set.
  kFold,

  // The remaining kinds are local, and only a copy is ever cut into chunks.

  // Copies the source to the target. The two may overlap if it is one chunk.
  kCopy,
  // Fills the target with zeros.
  kZero,
  // Fills the target with copies of the element at the source.
  kRepeat,
  // If the input overlaps the output, moves the input to the target, where all
  // later steps then read it.
  kRelocateInput,
  // Combines the source and `other` into the target.
  kCombine,
  // These two turn `size` bytes of elements into partial results, and the
  // partial results of so many `ranks` into `size` bytes of elements.
  kWiden,
  kFinish,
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
  bool in_check = false;  // Its message is one of argument_check.h.
  bool merges = false;    // It takes the exclusive or, whatever the reducer.
  int from = kNobody;
  int to = kNobody;
  int readers = 1;
  int parts = 1;  // A message of a deal has a chunk for each local rank.
  int ranks = 0;
  size_t source_offset = 0;
  size_t target_offset = 0;
  size_t size = 0;
  size_t chunk_size = 0;
  Slice other = {};

  bool is_local() const { return kind >= StepKind::kCopy; }
  bool sends() const {
    return kind == StepKind::kSend || kind == StepKind::kRelay ||
           kind == StepKind::kDeal;
  }
};

// Only a Planner writes a schedule.
class Schedule {
 public:
  std::span<const Step> steps() const { return steps_; }

  // Returns the parts of its one deal, by local rank.
  std::span<const Slice> parts() const { return parts_; }

  // Returns whether the schedule begins with the argument check.
  bool checked() const { return checked_; }

  uint64_t count_checksum() const { return count_checksum_; }

  size_t scratch_size() const { return scratch_size_; }
  size_t aside_size() const { return aside_size_; }

  // An output that lies at this offset in the input does not count as an
  // overlap.
  std::optional<size_t> in_place_offset() const { return in_place_offset_; }

  // Returns whether any message is larger than kSmallTransfer.
  bool has_bulk() const { return has_bulk_; }

  // No ChunkLimit may be lower than this. All ranks have the same.
  size_t least_limit() const { return least_limit_; }

  size_t ChunkSizeOf(const Step& step, ChunkLimit limit) const {
    if (limit.bits == ChunkLimit::kNone || step.is_local())
      return step.chunk_size;
    const size_t most = std::max(limit.bytes(), least_limit_) / step.parts;
    return std::min(step.chunk_size, most - most % grain_);
  }

 private:
  friend class Planner;

  std::vector<Step> steps_;
  std::vector<Slice> parts_;
  size_t grain_ = 1;
  size_t least_limit_ = kSmallTransfer;
  size_t scratch_size_ = 0;
  size_t aside_size_ = 0;
  std::optional<size_t> in_place_offset_;
  uint64_t count_checksum_ = 0;
  bool checked_ = false;
  bool has_bulk_ = false;
};

// Names the part of a step that one turn carries out.
struct Chunk {
  // Returns how much of a part, which may be shorter than the step, it covers.
  size_t SizeWithin(size_t part_size) const {
    return std::min(size, part_size - std::min(part_size, offset));
  }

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
      : schedule_(&schedule),
        round_(schedule.steps().data()),
        step_(round_),
        end_(round_ + schedule.steps().size()) {}

  // Returns the chunk that is due. It stays due until Next is called. The limit
  // may change only during the argument check.
  Chunk Current(ChunkLimit limit) {
    for (; step_ != end_; Next()) {
      const Step& step = *step_;
      if (step.lags && turn_ == 0) {
        needs_another_turn_ = true;
        continue;
      }
      const size_t chunk_size = schedule_->ChunkSizeOf(step, limit);
      const size_t offset = (turn_ - (step.lags ? 1 : 0)) * chunk_size;
      if (offset > 0 && offset >= step.size) continue;
      const size_t size = std::min(chunk_size, step.size - offset);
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
  const Schedule* schedule_ = nullptr;
  const Step* round_ = nullptr;  // It is the current round's first step.
  const Step* step_ = nullptr;
  const Step* end_ = nullptr;
  size_t turn_ = 0;
  bool needs_another_turn_ = false;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_SCHEDULE_H_
