// This file plans barriers and broadcasts, and has what all algorithms share.

#include "pcomm/collective/planner.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "pcomm/collective/aligned_storage.h"
#include "pcomm/collective/argument_check.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"

namespace pcomm::collective_internal {

void Planner::Begin(Schedule& schedule, size_t grain, ArgumentCheck check) {
  schedule_ = &schedule;
  grain_ = grain;
  check_due_ = check == ArgumentCheck::kRun;
  schedule.steps_.clear();
  schedule.scratch_size_ = 0;
  schedule.overlap_scratch_size_ = 0;
  schedule.count_checksum_ = 0;
  schedule.checked_ = check_due_;
}

void Planner::EndRound() {
  if (!schedule_->steps_.empty()) schedule_->steps_.back().ends_round = true;
}

// Both ends of a transfer work this out from its size alone. A transfer that
// would fill few slots is cut finer, so that they still work at the same time.
size_t Planner::ChunkSizeOf(size_t size) const {
  constexpr size_t kChunksWanted = 4;
  const size_t chunk =
      std::clamp(size / kChunksWanted, slot_size_ / 4, slot_size_);
  return std::max(chunk - chunk % grain_, grain_);
}

size_t Planner::CountChunks(size_t size) const {
  return (size + ChunkSizeOf(size) - 1) / ChunkSizeOf(size);
}

Slice Planner::Scratch(size_t size) {
  constexpr size_t kAlignment = AlignedStorage::kAlignment;
  const Slice slice = {BufferId::kScratch, schedule_->scratch_size_, size};
  schedule_->scratch_size_ += (size + kAlignment - 1) / kAlignment * kAlignment;
  return slice;
}

void Planner::AlignInput(Slice in, Slice out) {
  if (in.buffer == BufferId::kInput && out.buffer == BufferId::kOutput) {
    AddLocal(StepKind::kRelocateInput, in, out);
  }
}

void Planner::SetInputAside(Slice in) {
  schedule_->overlap_scratch_size_ = in.size;
  AddLocal(StepKind::kRelocateInput, in,
           {BufferId::kScratch, schedule_->scratch_size_, in.size});
}

void Planner::CheckArguments() {
  if (check_due_) Barrier();
}

void Planner::CheckCounts(uint64_t checksum) {
  schedule_->count_checksum_ = checksum;
  const Slice total = Scratch(sizeof checksum);
  AddLocal(StepKind::kStoreChecksum, total, total);
  ReduceInCheck(total, total);
  AddLocal(StepKind::kVerifyChecksum, total, total);
}

void Planner::ReduceInCheck(Slice in, Slice out) {
  CheckAndReduce(topology_, in, out, *this);
  EndCheck();
}

void Planner::EndCheck() {
  EndRound();
  check_due_ = false;
}

void Planner::Barrier() { ReduceInCheck({}, {}); }

void Planner::Broadcast(Slice data, int root) {
  if (check_due_ && data.size <= kSmallTransfer) {
    CheckAndBroadcast(topology_, data, root, *this);
    return EndCheck();
  }
  CheckArguments();
  const TreeNode node = topology_.TreeFrom(root, CountChunks(data.size));
  if (node.parent != kNobody) Receive(node.parent, data);
  for (const int child : node.children) Send(child, data);
  EndRound();
}

}  // namespace pcomm::collective_internal
