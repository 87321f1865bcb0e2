// The scale rows of the race. Every rank runs a case, and some report figures.

#ifndef PCOMM_TOOLS_BENCHMARKS_SCALE_CASES_H_
#define PCOMM_TOOLS_BENCHMARKS_SCALE_CASES_H_

#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "pcomm/pcomm.h"

namespace pcomm::scale {

void Report(std::string_view figure, double value);

// Rank 0's ends of channels to rank 1, and that one's.
struct Channels {
  static constexpr ChannelOptions kOptions = {.capacity = 1};
  static constexpr int kSlotBytes = kOptions.depth * 64;

  // Returns once each has carried a message.
  absl::Status Open(Group& pair, int count);

  std::vector<Sender<int>> senders;
  std::vector<Receiver<int>> receivers;
};

// What does nothing should cost nothing.
absl::Status IdleChannels(Job& job, int count);
absl::Status IdlePeers(Job& job, int /*count*/);
absl::Status IdleRank(Job& job, int seconds);

// Reports how long after a peer's end the last of all kinds of wait has failed.
absl::Status Death(Job& job, int /*count*/);

// Each reports "seconds" and "bytes" for `count` of its kind.
absl::Status ManyChannels(Job& job, int count);
absl::Status ManyPeers(Job& job, int /*count*/);
absl::Status ManyQueuedMessages(Job& job, int count);
absl::Status ManyMebibytes(Job& job, int count);

// Reports the "bytes" that all-to-alls of blocks of `count` bytes keep, and
// those of their "arrays".
absl::Status AllToAllMemory(Job& job, int count);

// Reports the "bytes" that `count` groups keep after large collectives.
absl::Status ManyGroups(Job& job, int count);

}  // namespace pcomm::scale

#endif  // PCOMM_TOOLS_BENCHMARKS_SCALE_CASES_H_
