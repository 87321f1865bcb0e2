// When the ranks of a simulated program have dropped all of their handles and
// groups, and the traffic has died down, no rank may hold anything.

#ifndef PCOMM_TESTING_PROGRAMS_SETTLEMENT_H_
#define PCOMM_TESTING_PROGRAMS_SETTLEMENT_H_

#include "absl/status/status.h"
#include "pcomm/pcomm.h"

namespace pcomm::programs {

class Settlement {
 public:
  explicit Settlement(int ranks) : playing_(ranks), unsettled_(ranks) {}

  // Polls until all ranks have come, and says what this one still holds.
  absl::Status Settle(Job& job);

  // A rank that has dropped its job calls this instead.
  void Excuse() {
    --playing_;
    --unsettled_;
  }

 private:
  int playing_;
  int unsettled_;
};

}  // namespace pcomm::programs

#endif  // PCOMM_TESTING_PROGRAMS_SETTLEMENT_H_
