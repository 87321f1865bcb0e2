// Background traffic for a scene. One rank, the hub, sends on more channels
// than a thread's list of gates has entries. Gates then share marks, and the
// hub's idle time prepares slots of any channel that it has open, also of the
// scene's own.

#ifndef PCOMM_TESTING_PROGRAMS_BUSY_CHANNELS_H_
#define PCOMM_TESTING_PROGRAMS_BUSY_CHANNELS_H_

#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "testing/programs/part.h"

namespace pcomm::programs {

class BusyChannels {
 public:
  // Every player calls this. The channels all lead to one partner, which is on
  // the hub's host if any player is.
  static absl::StatusOr<BusyChannels> Open(Part& part, Rank hub);

  // The hub sends one message on each channel, and now and then waits for the
  // partner to answer. Other players do nothing.
  absl::Status PlayRound();

 private:
  BusyChannels(Part& part, Rank hub);

  Part& part_;
  Rank hub_;
  size_t channels_;
  size_t answer_every_;
  size_t capacity_;
  size_t messages_ = 0;
  // The hub has many senders and one receiver, and its partner the opposite.
  std::vector<Sender<Word>> senders_;
  std::vector<Receiver<Word>> receivers_;
};

}  // namespace pcomm::programs

#endif  // PCOMM_TESTING_PROGRAMS_BUSY_CHANNELS_H_
