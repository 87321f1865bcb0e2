// This file plans barriers and broadcasts, and has what all algorithms share.

#include "pcomm/collective/planner.h"

#include <algorithm>
#include <bit>

#include "pcomm/collective/aligned_storage.h"
#include "pcomm/collective/argument_check.h"
#include "pcomm/collective/one_way.h"

namespace pcomm::collective_internal {
namespace {

// A transfer that would fill few slots is cut finer, so that both of its ends
// still work at the same time.
constexpr size_t kChunksWanted = 4;

// Between two cores the slots have to stay in the cache. Many ranks want few
// turns, and between hosts the slots have to cover the round trip.
constexpr size_t kSmallestChunk = 8 << 10;
constexpr size_t kLargestChunkOfAPair = 32 << 10;
constexpr size_t kLargestChunk = 128 << 10;

size_t WholeGrains(size_t size, size_t grain) {
  return std::max(size - size % grain, grain);
}

}  // namespace

void Planner::Begin(Schedule& schedule, const CollectiveArgs& args,
                    ArgumentCheck check) {
  schedule_ = &schedule;
  reducer_ = args.reducer;
  element_size_ = args.type->size();
  check_due_ = check == ArgumentCheck::kRun;
  whole_arrays_ = {};
  schedule.steps_.clear();
  schedule.parts_.clear();
  schedule.grain_ = args.grain();
  schedule.least_limit_ =
      std::max(kSmallTransfer, std::bit_ceil(schedule.grain_));
  schedule.scratch_size_ = 0;
  schedule.aside_size_ = 0;
  schedule.in_place_offset_.reset();
  schedule.count_checksum_ = 0;
  schedule.checked_ = check_due_;
  schedule.has_bulk_ = false;
}

void Planner::EndRound() {
  if (!schedule_->steps_.empty()) schedule_->steps_.back().ends_round = true;
}

// Both ends of a transfer work this out from its size alone, and so do all the
// links of a pipeline.
size_t Planner::ChunkSizeOf(size_t size) const {
  if (size <= kSmallTransfer) return kSmallTransfer;
  size_t chunk = std::clamp(size / kChunksWanted, kSmallestChunk,
                            size_ > 2 ? kLargestChunk : kLargestChunkOfAPair);
  if (topology_.spans_hosts()) {
    // Each packet costs more than the overlap gains.
    chunk = size <= kLargestChunk / 2
                ? kLargestChunk / 4
                : std::clamp(size / kChunksWanted, kLargestChunk / 2,
                             kLargestChunk);
  }
  return WholeGrains(chunk, schedule_->grain_);
}

size_t Planner::CountChunks(size_t size) const {
  return (size + ChunkSizeOf(size) - 1) / ChunkSizeOf(size);
}

void Planner::SendToHost(Slice data) {
  BroadcastOnHost(topology_, data, rank_, *this);
}

bool Planner::CanFold() const {
  const int parts = topology_.local_size();
  return parts > 1 && topology_.has_even_hosts() &&
         schedule_->grain_ * parts <= kLargestChunk &&
         reducer_.name != Reduction::kOnWholeArrays &&
         (reducer_.commutes() || !topology_.spans_hosts());
}

void Planner::Deal() {
  const int parts = topology_.local_size();
  const size_t grain = schedule_->grain_;
  const size_t size =
      std::ranges::max(schedule_->parts_, {}, &Slice::size).size;
  const size_t chunk =
      std::min({std::max(size / kChunksWanted, kSmallestChunk),
                kLargestChunkOfAPair, std::bit_floor(kLargestChunk / parts)});
  Step& step =
      AddStep(StepKind::kDeal, {}, {}, size, WholeGrains(chunk, grain));
  step.to = topology_.RankOfLocal(0);
  step.readers = step.parts = parts;
  schedule_->has_bulk_ |= size * parts > kSmallTransfer;
  schedule_->least_limit_ =
      std::max(schedule_->least_limit_, std::bit_ceil(grain * parts));
}

Step& Planner::AddDealt(StepKind kind, Slice target) {
  const Step deal =
      *std::ranges::find(schedule_->steps_, StepKind::kDeal, &Step::kind);
  Step& step = AddStep(kind, target, target, deal.size, deal.chunk_size);
  step.parts = deal.parts;
  step.lags = true;
  return step;
}

Slice Planner::Scratch(size_t size) {
  const Slice slice = {BufferId::kScratch, schedule_->scratch_size_, size};
  schedule_->scratch_size_ += AlignedStorage::Padded(size);
  return slice;
}

void Planner::AlignInput(Slice in, Slice out) {
  if (in.buffer == BufferId::kInput && out.buffer == BufferId::kOutput) {
    AddLocal(StepKind::kRelocateInput, in, out);
  }
}

void Planner::SetInputAside(Slice in) {
  schedule_->aside_size_ = in.size;
  AddLocal(StepKind::kRelocateInput, in, {BufferId::kAside, 0, in.size});
}

Blocks Planner::UnevenBlocks(BufferId buffer, const BlockLayout& layout) {
  std::vector<Slice>& blocks =
      buffer == BufferId::kInput ? input_blocks_ : output_blocks_;
  blocks.clear();
  size_t offset = 0;
  for (size_t rank = 0; rank < layout.counts.size(); ++rank) {
    if (!layout.displacements.empty()) {
      offset = layout.counts[rank] == 0
                   ? 0
                   : layout.displacements[rank] * element_size_;
    }
    blocks.push_back({buffer, offset, layout.counts[rank] * element_size_});
    offset += blocks.back().size;
  }
  return Blocks(blocks);
}

void Planner::CheckArguments() {
  if (check_due_) Barrier();
}

void Planner::CheckCounts(uint64_t checksum) {
  schedule_->count_checksum_ = checksum;
  const Slice total = Scratch(sizeof checksum);
  AddLocal(StepKind::kStoreChecksum, total, total);
  merges_ = true;
  ReduceInCheck(total, total);
  merges_ = false;
  AddLocal(StepKind::kVerifyChecksum, total, total);
}

void Planner::ReduceInCheck(Slice in, Slice out) {
  in_check_ = out.size <= kSmallTransfer;
  CheckAndReduce(topology_, in, out, *this);
  EndCheck();
}

void Planner::EndCheck() {
  EndRound();
  check_due_ = in_check_ = false;
}

void Planner::Barrier() { ReduceInCheck({}, {}); }

void Planner::Broadcast(Slice data, int root) {
  if (check_due_ && data.size <= kSmallTransfer) {
    in_check_ = true;
    CheckAndBroadcast(topology_, data, root, *this);
    return EndCheck();
  }
  CheckArguments();
  const int leader = topology_.LeaderFrom(root);
  if (leader == rank_) {
    const TreeNode node = topology_.TreeOfLeaders(root, CountChunks(data.size));
    if (node.parent != kNobody) Receive(node.parent, data);
    for (const int child : node.children) Send(child, data);
  }
  BroadcastOnHost(topology_, data, leader, *this);
  EndRound();
}

}  // namespace pcomm::collective_internal
