// The planner holds the algorithms. Each writes one rank's schedule for a
// collective, from sizes alone; none touches any data.

#ifndef PCOMM_COLLECTIVE_PLANNER_H_
#define PCOMM_COLLECTIVE_PLANNER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "pcomm/collective/args.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"

namespace pcomm::collective_internal {

// If all inputs of an all-to-all together are no larger, every rank may as well
// get them all.
inline constexpr size_t kLargestMergedInputs = 1 << 10;

// Says how an array is cut into a block for each rank.
class Blocks {
 public:
  explicit Blocks(size_t size_of_each) : each_(size_of_each) {}

  // `blocks` lie in an array at offset 0, and must outlive the object.
  explicit Blocks(std::span<const Slice> blocks) : blocks_(blocks) {}

  bool even() const { return each_.has_value(); }

  Slice Of(Slice all, int rank) const {
    return each_ ? all.Part(rank * *each_, *each_)
                 : all.Part(blocks_[rank].offset, blocks_[rank].size);
  }

 private:
  std::optional<size_t> each_;
  std::span<const Slice> blocks_;
};

// A planner takes arguments that are valid, as collectives.h describes them.
// Its schedules are right however the input overlaps the output. It keeps its
// memory, so planning into a used schedule allocates nothing.
class Planner {
 public:
  // `topology` must outlive the planner.
  explicit Planner(const Topology& topology)
      : topology_(topology), rank_(topology.rank()), size_(topology.size()) {}

  const Topology& topology() const { return topology_; }

  // Empties `schedule`, to which all further calls add.
  void Begin(Schedule& schedule, const CollectiveArgs& args,
             ArgumentCheck check);

  // Makes the argument check compare the counts of an uneven collective too.
  // `checksum` comes from CountChecksum. It must directly follow Begin.
  void CheckCounts(uint64_t checksum);

  void Barrier();
  void Broadcast(Slice data, int root);

  // plan_reductions.cc defines these.
  void AllReduce(Slice in, Slice out);
  void Reduce(Slice in, Slice out, int root);
  void ReduceScatter(Slice in, const Blocks& blocks, Slice out);

  // plan_scans.cc defines these.
  void InclusiveScan(Slice in, Slice out, int first_rank = 0);
  // Without an initial element, the output of rank 0 is left as it is.
  void ExclusiveScan(Slice in, Slice out, bool has_initial = true);

  // plan_blocks.cc defines these.
  void Gather(Slice in, Slice out, const Blocks& blocks, int root);
  void AllGather(Slice in, Slice out, const Blocks& blocks);
  void Scatter(Slice in, const Blocks& blocks, Slice out, int root);

  // plan_all_to_all.cc defines this.
  void AllToAll(Slice in, const Blocks& in_blocks, Slice out,
                const Blocks& out_blocks);

  // Cuts the input or the output by `layout`. The result is valid until the
  // next call for the same buffer.
  Blocks UnevenBlocks(BufferId buffer, const BlockLayout& layout);

  // These add single steps, and make the planner a Mover for argument_check.h.
  // An empty transfer is one empty message.
  void Send(int to, Slice data, int readers = 1) {
    Step& step = AddTransfer(StepKind::kSend, data, {}, data.size);
    step.to = to;
    step.readers = readers;
  }
  void Receive(int from, Slice into, bool lags = false) {
    AddReceive(from, Operand::kNone, into, into, lags);
  }
  void Ignore(int from, Slice like) {
    AddReceive(from, Operand::kIgnored, like, like, /*lags=*/false);
  }
  void Combine(int from, Operand message, Slice own, Slice into,
               bool lags = false);
  void Copy(Slice from, Slice to) {
    if (from != to) AddLocal(StepKind::kCopy, from, to);
  }

 private:
  Step& AddStep(StepKind kind, Slice source, Slice target, size_t size,
                size_t chunk_size) {
    return schedule_->steps_.emplace_back(Step{.kind = kind,
                                               .source = source.buffer,
                                               .target = target.buffer,
                                               .in_check = in_check_,
                                               .merges = merges_,
                                               .source_offset = source.offset,
                                               .target_offset = target.offset,
                                               .size = size,
                                               .chunk_size = chunk_size});
  }
  Step& AddTransfer(StepKind kind, Slice source, Slice target, size_t size) {
    schedule_->has_bulk_ |= size > kSmallTransfer;
    return AddStep(kind, source, target, size, ChunkSizeOf(size));
  }
  void AddReceive(int from, Operand message, Slice own, Slice into, bool lags) {
    Step& step = AddTransfer(StepKind::kReceive, own, into, into.size);
    step.from = from;
    step.message = message;
    step.lags = lags;
  }
  void AddLocal(StepKind kind, Slice source, Slice target) {
    if (!target.empty())
      AddStep(kind, source, target, target.size, target.size);
  }

  // Sends to all other ranks on this host, if there are any.
  void SendToHost(Slice data);

  // Deals out the schedule's parts, which the caller has listed.
  void Deal();

  // Adds a step that takes this rank's part in such deals, and lags.
  Step& AddDealt(StepKind kind, Slice target);

  void EndRound();
  size_t ChunkSizeOf(size_t size) const;
  size_t CountChunks(size_t size) const;

  // Reserves a part of the operation's scratch that is aligned for any element.
  Slice Scratch(size_t size);

  // Lets later steps assume that `in` is `out` or does not overlap it. The two
  // have the same size.
  void AlignInput(Slice in, Slice out);

  // Lets later steps assume that `in` does not overlap the output.
  void SetInputAside(Slice in);

  // Adds the argument check, unless it is skipped or has been added.
  void CheckArguments();

  // Reduces along the check's messages, which then also serve as the check.
  void ReduceInCheck(Slice in, Slice out);
  void EndCheck();

  // Reductions work on partial results, which may be wider than the elements.
  bool widens() const {
    return reducer_.accumulator != nullptr &&
           reducer_.accumulator->widen != nullptr;
  }
  size_t SizeOfPartials(size_t size) const;
  Slice PartialsOf(Slice in);
  Slice SpaceForPartials(Slice out) {
    return widens() ? Scratch(SizeOfPartials(out.size)) : out;
  }
  void Finish(Slice partials, Slice out, int ranks);

  // Returns whether the ranks of each host can fold an array in shares, and
  // whether that pays for one of this size.
  bool CanFold() const;
  bool FoldsOnHosts(size_t size) const;
  Slice ShareOf(Slice all, int local_rank) const;
  void FoldShares(Slice in, Slice into, int ranks);
  void Fold(Slice into, int ranks);
  void AllReduceByShares(Slice in, Slice out);
  void ReduceByShares(Slice in, Slice out, int root);
  void ReduceInTorus(std::span<const TorusRing> torus, Slice in, Slice partials,
                     Slice out);
  void ReduceScatterInRing(Slice in, const Blocks& blocks, Slice out);

  // Returns where rank 0 has the reduction of all inputs, in rank order.
  Slice ReduceInOrder(Slice in);
  bool FillsAChain(size_t size) const;

  // Has every rank's `all` hold each rank's `in`, at that rank's `offset`.
  void Merge(Slice in, Slice all, size_t offset);
  void AllGatherByMerging(Slice in, Slice out, const Blocks& blocks,
                          size_t total);
  void AllGatherInRings(Slice in, Slice out, const Blocks& blocks);
  bool TakesATree(const Blocks& blocks, size_t block_size) const;
  void GatherInTree(Slice in, Slice out, int root);
  void ScatterInTree(Slice in, Slice out, int root);

  void AllToAllInLogarithmicRounds(Slice in, Slice out);
  void AllToAllDirectly(Slice in, const Blocks& in_blocks, Slice out,
                        const Blocks& out_blocks);

  const Topology& topology_;
  const int rank_;
  const int size_;

  Schedule* schedule_ = nullptr;
  Reducer reducer_;
  size_t element_size_ = 1;
  bool check_due_ = false;
  bool in_check_ = false;
  bool merges_ = false;
  // A reduction of whole arrays receives into one half, and combines into the
  // other.
  Slice whole_arrays_;
  std::vector<Slice> input_blocks_;
  std::vector<Slice> output_blocks_;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_PLANNER_H_
