// A rank that stops polling arms a doorbell and then looks once more, while a
// peer stores its news and then looks at the doorbell. The peer has no fence in
// between, so its store may still be on its way:
//
//   sleeper                          peer
//   -------                          ----
//                                    store the news
//   arm the doorbell                 look at the doorbell: silent
//   DrainingFence                    ... the store arrives
//   look at the news
//
// A store that took longer still would be missed. So two rounds follow each
// fence, in which all that was armed is looked at again.

#ifndef PCOMM_PROGRESS_ARMING_FENCE_H_
#define PCOMM_PROGRESS_ARMING_FENCE_H_

#include <cstdint>

#include "pcomm/base/fence.h"
#include "pcomm/base/platform.h"

namespace pcomm::internal {

// All calls need the job's lock.
class ArmingFence {
 public:
  // The first round may be due at once, and the second is an interval later.
  static constexpr uint64_t kRoundsPerFence = 2;

  explicit ArmingFence(Platform& platform)
      : platform_(platform), interval_(platform.pacing().second_look) {}

  // Is what Arming::kNeedsFence asks for.
  void Pass() {
    if (!platform_.has_asymmetric_fences()) return FullFence();
    DrainingFence();
    if (interval_ == kForever) return;
    if (!owes_rounds()) next_round_ = platform_.Now() + interval_;
    last_round_ = round_ + kRoundsPerFence;
  }

  uint64_t round() const { return round_; }

  // Begins the next round if that is due, and returns whether it did.
  bool Advance(Nanos now) {
    if (!owes_rounds() || now < next_round_) return false;
    ++round_;
    next_round_ = now + interval_;
    return true;
  }

  Nanos TimeUntilRound() const {
    return owes_rounds() ? next_round_ - platform_.Now() : kForever;
  }

 private:
  bool owes_rounds() const { return round_ < last_round_; }

  Platform& platform_;
  const Nanos interval_;
  uint64_t round_ = 0;
  uint64_t last_round_ = 0;
  Nanos next_round_ = Nanos::zero();
};

}  // namespace pcomm::internal

#endif  // PCOMM_PROGRESS_ARMING_FENCE_H_
