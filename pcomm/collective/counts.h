// Finds out whether the ranks agree on how much each sends to each other.
//
// A rank takes a fingerprint of each count that it sends or expects. Both ends
// of a transfer take the same one if they agree, so the exclusive or over all
// ranks is then zero, and it can ride on the argument check.

#ifndef PCOMM_COLLECTIVE_COUNTS_H_
#define PCOMM_COLLECTIVE_COUNTS_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "pcomm/collective/args.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::collective_internal {

class CollectiveContext;

// Says how many elements this rank sends to a peer, and expects from it.
struct PeerCounts {
  int peer;
  size_t sent;
  size_t expected;
};

// Lists `size` peers. A peer that is not listed has zero for both counts.
struct PeerCountsList {
  size_t size;
  absl::FunctionRef<PeerCounts(size_t index)> at;
};

uint64_t CountChecksum(int rank, PeerCountsList peers);

// Returns an InvalidArgument that shows both counts.
absl::Status CountsDifferError(int from, size_t sent, int to, size_t expected);

// All ranks call this blocking collective once they know that their checksums
// do not cancel out. It finds two that differ, and fails the context with an
// error that shows both counts.
absl::Status FindDisagreement(CollectiveContext& context, CollectiveArgs args,
                              PeerCountsList peers, const Deadline& deadline);

// This is a blocking collective, which costs one argument check if the ranks
// agree. Otherwise it ends as FindDisagreement does.
absl::Status AgreeOnCounts(CollectiveContext& context, CollectiveArgs args,
                           PeerCountsList peers, const Deadline& deadline);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_COUNTS_H_
