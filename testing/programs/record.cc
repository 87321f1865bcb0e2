#include "testing/programs/record.h"

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "testing/programs/scenes.h"

namespace pcomm::programs {
namespace {

// Those that `rank` may take for failed.
RankSet LostTo(size_t rank, std::span<const Record> records,
               const Casualties& casualties) {
  RankSet lost =
      casualties.killed | casualties.short_of_memory |
      (casualties.cut_off[rank] ? ~casualties.cut_off : casualties.cut_off);
  for (size_t other = 0; other < records.size(); ++other) {
    if (records[other].quit) lost.set(other);
  }
  return lost;
}

bool IsExplained(const Record::Outcome& outcome, RankSet lost,
                 const Casualties& casualties) {
  const absl::Status& status = outcome.status;
  const bool shortage = casualties.short_of_memory.any();
  if (status.ok()) return true;
  if (absl::IsResourceExhausted(status) || absl::IsDataLoss(status) ||
      absl::IsDeadlineExceeded(status)) {
    return shortage;
  }
  // A rank drops its handles only when a third has failed, or memory is short.
  const bool at_second_hand = outcome.needed.count() > 2 || shortage;
  return (outcome.needed & lost).any() &&
         (absl::IsUnavailable(status) ||
          (absl::IsAborted(status) && at_second_hand));
}

absl::Status JudgeErrors(const Program& program, const Record& record,
                         RankSet lost, const Casualties& casualties) {
  for (const Record::Outcome& outcome : record.outcomes) {
    if (IsExplained(outcome, lost, casualties)) continue;
    return internal::InContext(
        absl::StrCat("scene ", outcome.scene, " (",
                     SceneKinds()[program.scenes[outcome.scene].kind].name,
                     ")"),
        outcome.status);
  }
  if (absl::IsDataLoss(record.ending) &&
      (lost.any() || record.has_dropped_traffic)) {
    return absl::OkStatus();
  }
  return internal::InContext("at the end", record.ending);
}

absl::Status JudgeShrinkings(size_t rank, std::span<const Record> records,
                             RankSet lost, const Casualties& casualties) {
  for (const auto& [when, own] : records[rank].shrinkings) {
    PCOMM_RETURN_IF_ERROR(Require((own.before & ~own.after & ~lost).none(),
                                  "Shrink keeps every living rank"));
    for (size_t other = 0; other < records.size(); ++other) {
      const auto found = records[other].shrinkings.find(when);
      if (found == records[other].shrinkings.end()) continue;
      const RankSet theirs = found->second.after;
      // Each side of a partition decides for itself.
      const bool parted =
          casualties.cut_off[rank] != casualties.cut_off[other] &&
          !(own.after[other] && theirs[rank]);
      PCOMM_RETURN_IF_ERROR(Require(parted || own.after == theirs,
                                    "all ranks shrink to the same group"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Judge(const Program& program, std::span<const Record> records,
                   const Casualties& casualties) {
  for (size_t rank = 0; rank < records.size(); ++rank) {
    if (casualties.killed[rank]) continue;
    const RankSet lost = LostTo(rank, records, casualties);
    absl::Status status = JudgeErrors(program, records[rank], lost, casualties);
    status.Update(JudgeShrinkings(rank, records, lost, casualties));
    PCOMM_RETURN_IF_ERROR(
        internal::InContext(absl::StrCat("rank ", rank), status));
  }
  return absl::OkStatus();
}

}  // namespace pcomm::programs
