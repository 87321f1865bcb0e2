// Keeps unexpected messages within their budget, by deciding how much more each
// peer may send. It sends nothing itself.

#ifndef PCOMM_P2P_EAGER_CREDITS_H_
#define PCOMM_P2P_EAGER_CREDITS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/container/btree_set.h"
#include "pcomm/p2p/protocol.h"

namespace pcomm::internal {

class EagerCredits {
 public:
  struct Account {
    uint64_t spent = 0;
    uint64_t allowance = kFirstAllowance;
  };

  // A quarter of the budget is for what peers are allowed but have not sent.
  EagerCredits(size_t budget, int job_size)
      : threshold_(budget - budget / 4),
        window_(std::clamp<size_t>(budget / 4 / job_size, kFirstAllowance,
                                   1 << 20)) {}

  void Keep(size_t cost) { kept_ += cost; }
  void Release(size_t cost) { kept_ -= cost; }
  size_t kept() const { return kept_; }
  bool has_room() const { return kept_ <= threshold_; }

  bool RunsLow(const Account& account) const {
    return account.allowance - account.spent < window_ / 2;
  }
  // Returns the new allowance.
  uint64_t Raise(int peer, Account& account) {
    stalled_.erase(peer);
    return account.allowance = account.spent + window_;
  }

  // The peers that wait for room, and are asked for their matches meanwhile.
  absl::btree_set<int>& stalled() { return stalled_; }

 private:
  size_t threshold_;
  size_t window_;
  size_t kept_ = 0;
  absl::btree_set<int> stalled_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_EAGER_CREDITS_H_
