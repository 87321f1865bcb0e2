#include "pcomm/collective/operation.h"

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/status/status.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/schedule.h"

namespace pcomm::collective_internal {

absl::Status CollectiveOperation::Bind(const CollectiveArgs& args,
                                       const Schedule& schedule,
                                       const CollectiveBuffers& buffers) {
  args_ = &args;
  schedule_ = &schedule;
  overlapping_ = Overlap(buffers.in, buffers.out);
  ended_ = false;
  chunks_ = ChunkIterator(schedule);
  choices_.Reset();
  if (const size_t size = schedule.ScratchSize(overlapping_); size > 0) {
    PCOMM_RETURN_IF_ERROR(scratch_.Provide(size).status());
  }
  output_ = buffers.out.data();
  sources_ = {buffers.in.data(), output_, scratch_.data(),
              static_cast<const std::byte*>(buffers.initial)};
  return absl::OkStatus();
}

absl::Status CollectiveOperation::RunLocalStep(const Step& step) {
  if (step.kind == StepKind::kRelocateInput && !overlapping_) {
    return absl::OkStatus();
  }
  const std::byte* const source = SourceOf(step);
  std::byte* const target = TargetOf(step);
  switch (step.kind) {
    case StepKind::kRelocateInput:
      sources_[static_cast<size_t>(BufferId::kInput)] = target;
      [[fallthrough]];
    case StepKind::kCopy:
      if (target != source) std::memmove(target, source, step.size);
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
      return absl::InvalidArgumentError(
          "the group's ranks disagree on how many elements they send to each "
          "other");
    }
    case StepKind::kSend:
    case StepKind::kReceive:
    case StepKind::kRelay:
      return absl::InternalError("a transfer was taken for a local step");
  }
  return absl::OkStatus();
}

}  // namespace pcomm::collective_internal
