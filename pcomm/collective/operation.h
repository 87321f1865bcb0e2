// An operation is one run of a schedule. It holds all that differs between two
// runs: the buffers, the scratch, and how far the run has got.

#ifndef PCOMM_COLLECTIVE_OPERATION_H_
#define PCOMM_COLLECTIVE_OPERATION_H_

#include <array>
#include <cstddef>

#include "absl/status/status.h"
#include "pcomm/collective/aligned_storage.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/plan_identity.h"
#include "pcomm/collective/schedule.h"

namespace pcomm::collective_internal {

// Holds the caller's memory for one run. The input and the output may overlap
// in any way. A broadcast passes its data as both.
struct CollectiveBuffers {
  ConstByteSpan in = {};
  ByteSpan out = {};
  const void* initial = nullptr;  // An exclusive scan reads one element here.
};

class CollectiveOperation {
 public:
  // Prepares a new run, and moves no data. `args`, `schedule` and the memory of
  // `buffers` must last until the run ends. The scratch is kept between runs;
  // if it cannot grow, this returns ResourceExhausted.
  absl::Status Bind(const CollectiveArgs& args, const Schedule& schedule,
                    const CollectiveBuffers& buffers);

  const CollectiveArgs& args() const { return *args_; }
  ChunkIterator& chunks() { return chunks_; }
  PlanChoices& choices() { return choices_; }

  bool ended() const { return ended_; }
  void MarkEnded() { ended_ = true; }

  const std::byte* SourceOf(const Step& step) const {
    return sources_[static_cast<size_t>(step.source)] + step.source_offset;
  }
  std::byte* TargetOf(const Step& step) const {
    return (step.target == BufferId::kScratch ? scratch_.data() : output_) +
           step.target_offset;
  }

  // Carries out a step that involves no other rank.
  absl::Status RunLocalStep(const Step& step);

 private:
  const CollectiveArgs* args_ = nullptr;
  const Schedule* schedule_ = nullptr;
  std::array<const std::byte*, 4> sources_ = {};  // A BufferId is the index.
  std::byte* output_ = nullptr;
  bool overlapping_ = false;
  bool ended_ = false;
  ChunkIterator chunks_;
  AlignedStorage scratch_;
  PlanChoices choices_;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_OPERATION_H_
