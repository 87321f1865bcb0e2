#ifndef PCOMM_ENGINE_LIVENESS_H_
#define PCOMM_ENGINE_LIVENESS_H_

#include <cstddef>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "pcomm/carrier/carrier.h"

namespace pcomm::internal {

// Which peers are known to be gone, and why.
class Liveness {
 public:
  explicit Liveness(int job_size) : job_size_(job_size) {}

  void Record(int peer, Departure departure, const absl::Status& cause);

  bool IsGone(int peer) const { return gone_.contains(peer); }

  // OK, or what a wait on `peer` fails with.
  absl::Status StatusOf(int peer) const;

  // A wait that any peer could end fails once for each peer that has failed, as
  // that may have been the one; and for good when no peer is left. `reported`
  // counts the failures that the waiter has heard of.
  bool HasNewsForAnyPeer(size_t reported) const;
  absl::Status ReportForAnyPeer(size_t& reported) const;
  size_t failure_count() const { return failed_.size(); }

 private:
  bool AllAreGone() const;

  int job_size_;
  absl::flat_hash_map<int, absl::Status> gone_;
  std::vector<int> failed_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_LIVENESS_H_
