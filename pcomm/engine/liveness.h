#ifndef PCOMM_ENGINE_LIVENESS_H_
#define PCOMM_ENGINE_LIVENESS_H_

#include <algorithm>
#include <cstddef>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/engine/roster.h"

namespace pcomm::internal {

// Which peers are known to be gone and which groups revoked, and why.
class Liveness {
 public:
  void Record(int peer, Departure departure, const absl::Status& cause);

  bool IsGone(int peer) const { return gone_.contains(peer); }

  bool HasFailed(int peer) const {
    return std::ranges::find(failed_, peer) != failed_.end();
  }

  bool HasBadNews() const { return !gone_.empty() || !revoked_.empty(); }

  // OK, or what a wait on `peer` fails with.
  absl::Status StatusOf(int peer) const;

  // A wait that any member could end fails once for each member that has
  // failed, as that may have been the one; and for good when no other is left.
  // `reported` counts the failures that the waiter has heard of.
  bool HasNewsOfAny(const Roster& members, size_t reported) const;
  absl::Status ReportOfAny(const Roster& members, size_t& reported) const;
  bool AllAreGone(const Roster& members) const;
  size_t failure_count() const { return failed_.size(); }

  // Returns false if the group was revoked before.
  bool RecordRevocation(uint64_t group, const absl::Status& cause) {
    return revoked_.try_emplace(group, cause).second;
  }
  // A peer that fails may have told only some members of its revocation. So
  // this keeps who told this rank, and then whom this rank would tell instead.
  struct Hearsay {
    int teller;
    std::vector<int> members = {};
  };
  absl::btree_map<uint64_t, Hearsay>& hearsay() { return hearsay_; }
  // The peers that this rank has told of any revocation.
  absl::btree_set<int>& told() { return told_; }
  // OK, or why the group was revoked.
  absl::Status StatusOfGroup(uint64_t group) const;

 private:
  size_t NextFailureAmong(const Roster& members, size_t reported) const;

  absl::flat_hash_map<uint64_t, absl::Status> revoked_;
  absl::btree_map<uint64_t, Hearsay> hearsay_;
  absl::btree_set<int> told_;
  absl::flat_hash_map<int, absl::Status> gone_;
  std::vector<int> failed_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_LIVENESS_H_
