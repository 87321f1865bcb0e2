#include "pcomm/collective/operation.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "absl/status/status.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/datatype/cursor.h"

namespace pcomm::collective_internal {

absl::Status CollectiveOperation::Bind(const CollectiveArgs& args,
                                       const Schedule& schedule,
                                       const CollectiveBuffers& buffers) {
  args_ = &args;
  schedule_ = &schedule;
  callers_ = buffers;
  has_begun_ = counts_differ_ = false;
  chunks_ = ChunkIterator(schedule);
  news_.choices.Reset();
  news_.limit = {};

  const size_t in_size = buffers.in_layout == nullptr ? 0 : buffers.in.size();
  const size_t out_size =
      buffers.out_layout == nullptr ? 0 : buffers.out.size();
  const std::optional<size_t> in_place = schedule.in_place_offset();
  overlapping_ =
      in_size + out_size == 0 && Overlap(buffers.in, buffers.out) &&
      !(in_place && buffers.out.data() == buffers.in.data() + *in_place);
  // The scratch is followed by the input, packed or set aside, and by the
  // packed output.
  const size_t in_at = schedule.scratch_size();
  const size_t out_at =
      in_at +
      AlignedStorage::Padded(overlapping_ ? schedule.aside_size() : in_size);
  PCOMM_ASSIGN_OR_RETURN(const ByteSpan scratch,
                         scratch_.Provide(out_at + out_size));
  packed_in_ = scratch.subspan(in_at, in_size);
  packed_out_ = scratch.subspan(out_at, out_size);
  buffers_ = {in_size > 0 ? packed_in_.data() : buffers.in.data(),
              out_size > 0 ? packed_out_.data() : buffers.out.data(),
              scratch.data(), packed_in_.data(),
              static_cast<const std::byte*>(buffers.initial)};
  ended_.store(false, std::memory_order_relaxed);
  return absl::OkStatus();
}

void CollectiveOperation::Begin(uint64_t posted) {
  has_begun_ = true;
  posted_before_ = posted;
  if (!packed_in_.empty()) {
    // A cursor that only packs does not write.
    internal::Cursor(const_cast<std::byte*>(callers_.in.data()),
                     packed_in_.size(), callers_.in_layout)
        .Pack(packed_in_);
  }
  // Not every collective writes all of its output.
  if (!packed_out_.empty()) {
    internal::Cursor(callers_.out.data(), packed_out_.size(),
                     callers_.out_layout)
        .Pack(packed_out_);
  }
}

void CollectiveOperation::End() {
  if (!packed_out_.empty()) {
    internal::Cursor(callers_.out.data(), packed_out_.size(),
                     callers_.out_layout)
        .Unpack(packed_out_);
  }
  ended_.store(true, std::memory_order_release);
}

absl::Status CollectiveOperation::RunLocal(const Chunk& chunk) {
  const Step& step = *chunk.step;
  if (step.kind == StepKind::kRelocateInput && !overlapping_)
    return absl::OkStatus();
  const std::byte* const source = SourceOf(step) + chunk.offset;
  std::byte* const target = TargetOf(step) + chunk.offset;
  const Reducer& reducer = args_->reducer;
  switch (step.kind) {
    case StepKind::kRelocateInput:
      BufferAt(BufferId::kInput) = target;
      [[fallthrough]];
    case StepKind::kCopy:
      if (target != source && chunk.size > 0)
        std::memmove(target, source, chunk.size);
      break;
    case StepKind::kCombine:
      reducer(source, AddressOf(step.other.buffer, step.other.offset),
              {target, step.size});
      break;
    case StepKind::kWiden:
      reducer.accumulator->widen(source, target,
                                 step.size / args_->type->size());
      break;
    case StepKind::kFinish:
      reducer.accumulator->finish(source, target,
                                  step.size / args_->type->size(), step.ranks);
      break;
    case StepKind::kZero:
      std::memset(target, 0, step.size);
      break;
    case StepKind::kRepeat:
      for (size_t at = 0; at < step.size; at += args_->type->size()) {
        std::memcpy(target + at, source, args_->type->size());
      }
      break;
    case StepKind::kStoreChecksum: {
      const uint64_t checksum = schedule_->count_checksum();
      std::memcpy(target, &checksum, sizeof checksum);
      break;
    }
    case StepKind::kVerifyChecksum: {
      uint64_t checksum = 0;
      std::memcpy(&checksum, source, sizeof checksum);
      if (checksum == 0) break;
      counts_differ_ = true;
      return absl::InvalidArgumentError(
          "the group's ranks disagree on how many elements they send to each "
          "other");
    }
    case StepKind::kSend:
    case StepKind::kReceive:
    case StepKind::kRelay:
    case StepKind::kDeal:
    case StepKind::kFold:
      return absl::InternalError("a transfer was taken for a local step");
  }
  return absl::OkStatus();
}

}  // namespace pcomm::collective_internal
