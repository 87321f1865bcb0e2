#ifndef PCOMM_PEER_LIVENESS_H_
#define PCOMM_PEER_LIVENESS_H_

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/peer/rank_map.h"

namespace pcomm::internal {

// Which peers are known to be gone, and why.
class Liveness {
 public:
  void Record(int peer, Departure departure, const absl::Status& cause,
              bool may_be_alive);

  bool IsGone(int peer) const { return gone_.contains(peer); }

  bool HasFailed(int peer) const {
    return std::ranges::find(failed_, peer) != failed_.end();
  }

  // Whether a peer that is gone may not know it, and so may still read and
  // write the memory that was open to it.
  bool MayBeAlive(int peer) const { return perhaps_alive_.contains(peer); }

  size_t gone_count() const { return gone_.size(); }

  // OK, or what a wait on `peer` fails with.
  absl::Status StatusOf(int peer) const;

  std::span<const int> failed() const { return failed_; }

 private:
  absl::flat_hash_map<int, absl::Status> gone_;
  std::vector<int> failed_;
  absl::btree_set<int> perhaps_alive_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_PEER_LIVENESS_H_
