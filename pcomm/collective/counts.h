// Finds out whether ranks agree on how much each sends to each other.

#ifndef PCOMM_COLLECTIVE_COUNTS_H_
#define PCOMM_COLLECTIVE_COUNTS_H_

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "pcomm/collective/purpose.h"
#include "pcomm/collective/team.h"
#include "pcomm/engine/countdown.h"

namespace pcomm::collective_internal {

// In elements. A peer that is not listed has zero for both.
struct PeerCounts {
  int peer;
  size_t sent;
  size_t expected;
};

// A collective. Where the ranks agree it takes one meeting, on a checksum.
// Elsewhere it fails the team, with an error that shows both sides.
absl::Status AgreeOnCounts(Team& team, Purpose purpose,
                           std::span<const PeerCounts> peers, Countdown& wait);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_COUNTS_H_
