#ifndef PCOMM_P2P_EAGER_CREDITS_H_
#define PCOMM_P2P_EAGER_CREDITS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "absl/container/btree_set.h"
#include "pcomm/base/assertion.h"
#include "pcomm/p2p/protocol.h"

namespace pcomm::internal {

// Keeps unexpected messages within their budget, by deciding how much more each
// peer may send. It is the receiver's half of the credits in protocol.h, and
// does no I/O.
class EagerCredits {
 public:
  struct Account {
    uint64_t spent = 0;
    uint64_t limit = kFirstCredit;
  };

  // A quarter of the budget is for what peers may send but have not sent yet.
  EagerCredits(size_t budget, int job_size)
      : threshold_(budget - budget / 4),
        window_(
            std::clamp<size_t>(budget / 4 / job_size, kFirstCredit, 1 << 20)) {}

  // The account stays where it is until Forget.
  Account& AccountOf(int peer) { return accounts_[peer]; }
  void Forget(int peer) {
    accounts_.erase(peer);
    stalled_.erase(peer);
  }

  // These count the messages that wait for a receive.
  void Keep(size_t cost) { kept_ += cost; }
  void Release(size_t cost) {
    PCOMM_ASSERT(cost <= kept_);
    kept_ -= cost;
  }
  size_t kept() const { return kept_; }
  bool has_room() const { return kept_ <= threshold_; }

  enum class Verdict { kFine, kGrantIsDue, kOverdrawn };

  // Takes the cost of a message that has come.
  Verdict Spend(Account& account, size_t cost) const {
    account.spent += cost;
    if (account.spent > account.limit) return Verdict::kOverdrawn;
    return account.limit - account.spent < window_ / 2 && has_room()
               ? Verdict::kGrantIsDue
               : Verdict::kFine;
  }

  // Raises the peer's limit, and returns what tells it so.
  CreditGrant Grant(int peer) {
    stalled_.erase(peer);
    Account& account = AccountOf(peer);
    return {account.limit = account.spent + window_};
  }

  // A stalled peer has run out of credit while there was no room.
  void Stall(int peer) { stalled_.insert(peer); }
  const absl::btree_set<int>& stalled() const { return stalled_; }

  // Returns a stalled peer to which a grant is now due, if there is one.
  std::optional<int> NextToResume() const {
    if (stalled_.empty() || !has_room()) return std::nullopt;
    return *stalled_.begin();
  }

 private:
  size_t threshold_;
  size_t window_;
  size_t kept_ = 0;
  std::map<int, Account> accounts_;
  absl::btree_set<int> stalled_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_EAGER_CREDITS_H_
