// This protocol has ranks agree on who is lost, and on a few bits, though any
// may fail at any moment.
//
// The lowest living rank leads. Each other rank reports to one leader after
// another, from rank 0 up, and moves on only once that one is gone and all its
// messages are read. A leader
//
//   1. hears from each higher rank or finds it gone, unless it has a proposal
//      from an earlier leader, which it then keeps;
//   2. hands the proposal to each higher rank;
//   3. tells each that it stands, from the highest rank down.
//
// Each message is in its receiver's memory before the next one is sent. So once
// a rank has returned, all living ranks have its result as their proposal, and
// no later leader makes another. And a rank returns only after all above it
// have been told, so none is left waiting for a leader that has returned.

#ifndef PCOMM_RECOVERY_AGREEMENT_H_
#define PCOMM_RECOVERY_AGREEMENT_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/base/rank.h"
#include "pcomm/core/group.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::recovery_internal {

// This is what each member brings. Ranks are in ascending order.
struct Vote {
  uint64_t bits = ~uint64_t{0};
  std::vector<Rank> known_lost = {};
};

struct Verdict {
  // A bit is set if it is in the vote of each member that is not lost.
  uint64_t bits = ~uint64_t{0};
  std::vector<Rank> lost = {};
  // Each of those members knew of all the lost ones.
  bool was_known = true;
};

// `group` serves this one call. council.h says what `evict_after` does.
absl::StatusOr<Verdict> Agree(internal::GroupState& group, const Vote& vote,
                              absl::Duration evict_after,
                              const internal::Deadline& deadline);

}  // namespace pcomm::recovery_internal

#endif  // PCOMM_RECOVERY_AGREEMENT_H_
