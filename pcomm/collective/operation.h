// An operation is one run of a schedule. It holds all that differs between two
// runs: the buffers, the scratch, and how far the run has got.

#ifndef PCOMM_COLLECTIVE_OPERATION_H_
#define PCOMM_COLLECTIVE_OPERATION_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "pcomm/collective/aligned_storage.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/buffers.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/plan_identity.h"
#include "pcomm/collective/schedule.h"

namespace pcomm::collective_internal {

// The argument check spreads this to all ranks, besides their data.
struct CheckNews {
  PlanChoices choices;
  ChunkLimit limit;
};

class CollectiveOperation {
 public:
  // Prepares a new run, and moves no data. `args`, `schedule` and all that
  // `buffers` refers to must last until the run ends. The scratch is kept
  // between runs; if it cannot grow, this returns ResourceExhausted.
  absl::Status Bind(const CollectiveArgs& args, const Schedule& schedule,
                    const CollectiveBuffers& buffers);

  const CollectiveArgs& args() const { return *args_; }
  const Schedule& schedule() const { return *schedule_; }
  size_t input_size() const { return callers_.in.size(); }
  ChunkIterator& chunks() { return chunks_; }
  CheckNews& news() { return news_; }

  // These pack and unpack the views, if there are any. `posted` counts what the
  // rank has posted for earlier operations.
  void Begin(uint64_t posted);
  void End();

  bool has_begun() const { return has_begun_; }
  uint64_t posted_before() const { return posted_before_; }

  // Any thread may ask this.
  bool ended() const { return ended_.load(std::memory_order_acquire); }

  // Returns whether the run has failed because the ranks' counts differ.
  bool counts_differ() const { return counts_differ_; }

  const std::byte* AddressOf(BufferId buffer, size_t offset) const {
    return buffers_[static_cast<size_t>(buffer)] + offset;
  }
  const std::byte* SourceOf(const Step& step) const {
    return AddressOf(step.source, step.source_offset);
  }

  // The cast is sound because no step has the input for its target.
  std::byte* TargetOf(const Step& step) const {
    return const_cast<std::byte*>(AddressOf(step.target, step.target_offset));
  }

  // Carries out a chunk that involves no other rank.
  absl::Status RunLocal(const Chunk& chunk);

 private:
  const std::byte*& BufferAt(BufferId buffer) {
    return buffers_[static_cast<size_t>(buffer)];
  }

  const CollectiveArgs* args_ = nullptr;
  const Schedule* schedule_ = nullptr;
  CollectiveBuffers callers_;
  std::array<const std::byte*, 5> buffers_ = {};  // A BufferId is the index.
  ByteSpan packed_in_;
  ByteSpan packed_out_;
  bool overlapping_ = false;
  bool has_begun_ = false;
  bool counts_differ_ = false;
  std::atomic<bool> ended_ = true;
  uint64_t posted_before_ = 0;
  ChunkIterator chunks_;
  AlignedStorage scratch_;
  CheckNews news_;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_OPERATION_H_
