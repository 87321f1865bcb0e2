// The planner holds the algorithms. Each writes one rank's schedule for a
// collective, from sizes alone; none touches any data.

#ifndef PCOMM_COLLECTIVE_PLANNER_H_
#define PCOMM_COLLECTIVE_PLANNER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "pcomm/collective/erased.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"

namespace pcomm::collective_internal {

// Says whether a schedule begins with the argument check; see argument_check.h.
// All ranks must choose alike. Without the check a collective need not be a
// barrier, and ranks that disagree may wait for each other until a timeout.
enum class ArgumentCheck : bool { kSkip, kRun };

// Says how an array is cut into a block for each rank.
class Blocks {
 public:
  explicit Blocks(size_t size_of_each) : each_(size_of_each) {}
  // `offsets` has each block's start and then the array's end, and must outlive
  // the object.
  explicit Blocks(std::span<const size_t> offsets) : offsets_(offsets) {}

  bool even() const { return offsets_.empty(); }

  Slice Of(Slice all, int rank) const {
    return even()
               ? all.Part(rank * each_, each_)
               : all.Part(offsets_[rank], offsets_[rank + 1] - offsets_[rank]);
  }

 private:
  size_t each_ = 0;
  std::span<const size_t> offsets_;
};

// Returns the reducer of the collectives that have none of the caller's. It
// merges arrays that are zero outside one block each, and count checksums.
Reducer XorReducer();

// A planner takes arguments that are valid, as collectives.h describes them.
// Its schedules are right however the input overlaps the output. It keeps its
// memory, so planning into a used schedule allocates nothing.
class Planner {
 public:
  // `topology` must outlive the planner.
  explicit Planner(const Topology& topology)
      : topology_(topology),
        rank_(topology.rank()),
        size_(topology.size()),
        slot_size_(BulkSlots::For(topology).size) {}

  // Empties `schedule`, to which all further calls add. Chunks will be
  // multiples of `grain` bytes.
  void Begin(Schedule& schedule, size_t grain, ArgumentCheck check);

  // Makes the argument check compare the counts of an uneven collective too.
  // `checksum` comes from CountChecksum. It must directly follow Begin.
  void CheckCounts(uint64_t checksum);

  void Barrier();
  void Broadcast(Slice data, int root);

  // plan_reductions.cc defines these.
  void AllReduce(Slice in, Slice out);
  void Reduce(Slice in, Slice out, int root);
  void InclusiveScan(Slice in, Slice out);
  void ExclusiveScan(Slice in, Slice out);

  // plan_blocks.cc defines these.
  void Gather(Slice in, Slice out, const Blocks& blocks, int root);
  void AllGather(Slice in, Slice out, const Blocks& blocks);
  void Scatter(Slice in, const Blocks& blocks, Slice out, int root);
  void AllToAll(Slice in, const Blocks& in_blocks, Slice out,
                const Blocks& out_blocks);

  // Cuts the input or the output by `counts`. The result is valid until the
  // next call for the same buffer.
  Blocks UnevenBlocks(BufferId buffer, std::span<const size_t> counts,
                      size_t element_size);

  // These add single steps, and make the planner a Mover for argument_check.h.
  // An empty transfer is one empty message.
  void Send(int to, Slice data) {
    Add(StepKind::kSend, data, {}, data.size).to = to;
  }
  void Receive(int from, Slice into, bool lags = false) {
    Combine(from, Operand::kNone, into, into, lags);
  }
  void Combine(int from, Operand message, Slice own, Slice into,
               bool lags = false) {
    Step& step = Add(StepKind::kReceive, own, into, into.size);
    step.from = from;
    step.message = message;
    step.lags = lags;
  }
  void Copy(Slice from, Slice to) {
    if (from != to) AddLocal(StepKind::kCopy, from, to);
  }

 private:
  Step& Add(StepKind kind, Slice source, Slice target, size_t size) {
    Step& step =
        schedule_->steps_.emplace_back(Step{.kind = kind,
                                            .source = source.buffer,
                                            .target = target.buffer,
                                            .source_offset = source.offset,
                                            .target_offset = target.offset,
                                            .size = size,
                                            .chunk_size = kSmallTransfer});
    if (size > kSmallTransfer) {
      step.chunk_size = step.is_local() ? size : ChunkSizeOf(size);
    }
    return step;
  }
  void AddLocal(StepKind kind, Slice source, Slice target) {
    if (!target.empty()) Add(kind, source, target, target.size);
  }
  void EndRound();

  size_t ChunkSizeOf(size_t size) const;
  size_t CountChunks(size_t size) const;

  // Reserves a part of the operation's scratch that is aligned for any element.
  Slice Scratch(size_t size);
  // Lets later steps assume that `in` is `out` or does not overlap it. The two
  // have the same size.
  void AlignInput(Slice in, Slice out);
  // Lets later steps assume that `in` does not overlap the output. No scratch
  // may be reserved afterwards.
  void SetInputAside(Slice in);

  // Adds the argument check, unless it is skipped or has been added.
  void CheckArguments();
  // Reduces along the check's messages, which then also serve as the check.
  void ReduceInCheck(Slice in, Slice out);
  void EndCheck();

  void ReduceInTorus(std::span<const TorusRing> torus, Slice in, Slice out);
  bool FillsAChain(size_t size) const;
  bool IsTiny(size_t size_of_all) const;
  void MergeBlocks(Slice in, Slice out, const Blocks& blocks);

  const Topology& topology_;
  const int rank_;
  const int size_;
  const size_t slot_size_;
  Schedule* schedule_ = nullptr;
  size_t grain_ = 1;
  bool check_due_ = false;
  std::vector<size_t> input_offsets_;
  std::vector<size_t> output_offsets_;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_PLANNER_H_
