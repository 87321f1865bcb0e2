#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tools/benchmarks/scale/cases.h"
#include "tools/benchmarks/scale/usage.h"

namespace pcomm::scale {
namespace {

void PinToProcessor(int nth) {
  cpu_set_t allowed = {};
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &allowed) && nth-- != 0)
      CPU_CLR(processor, &allowed);
  }
  sched_setaffinity(0, sizeof allowed, &allowed);
}

// The seconds of a ping-pong of 8 bytes. Its channels are new, so that the luck
// of where they lie evens out.
absl::StatusOr<double> TimePingPongs(Group& pair, int serial) {
  constexpr int kWarmUp = 1'000;
  constexpr int kTimed = 20'000;
  const bool leads = pair.rank() == Rank(0);
  const Rank peer(leads ? 1 : 0);
  const std::string name = absl::StrCat("ping ", serial);
  PCOMM_ASSIGN_OR_RETURN(auto out,
                         pair.OpenSender<int64_t>(peer, name, {.capacity = 1}));
  PCOMM_ASSIGN_OR_RETURN(auto in, pair.OpenReceiver<int64_t>(peer, name));
  double start = 0;
  for (int64_t i = 0; i < kWarmUp + kTimed; ++i) {
    if (i == kWarmUp) start = WallSeconds();
    if (leads) PCOMM_RETURN_IF_ERROR(out.Send({&i, 1}));
    PCOMM_ASSIGN_OR_RETURN(const auto message, in.Receive());
    if (message.span()[0] != i) return absl::DataLossError("a wrong message");
    if (!leads) PCOMM_RETURN_IF_ERROR(out.Send({&i, 1}));
  }
  return (WallSeconds() - start) / kTimed;
}

}  // namespace

absl::Status Channels::Open(Group& pair, int count) {
  for (int i = 0; i < count; ++i) {
    const std::string name = absl::StrCat("channel ", i);
    if (pair.rank() == Rank(0)) {
      PCOMM_ASSIGN_OR_RETURN(auto out,
                             pair.OpenSender<int>(Rank(1), name, kOptions));
      PCOMM_RETURN_IF_ERROR(out.Send({&i, 1}));
      senders.push_back(std::move(out));
    } else {
      PCOMM_ASSIGN_OR_RETURN(auto in, pair.OpenReceiver<int>(Rank(0), name));
      receivers.push_back(std::move(in));
    }
  }
  for (Receiver<int>& in : receivers)
    PCOMM_RETURN_IF_ERROR(in.Receive().status());
  return Barrier(pair);
}

absl::Status IdleChannels(Job& job, int count) {
  Group& laden = job.world();
  const bool leads = laden.rank() == Rank(0);
  PCOMM_ASSIGN_OR_RETURN(Job bare, Job::Join());
  PinToProcessor(laden.rank().value());
  PCOMM_RETURN_IF_ERROR(Barrier(laden));

  Channels idle;
  idle.senders.reserve(count);
  idle.receivers.reserve(count);
  const double bytes = MemoryBytes();
  const double descriptors = CountDescriptors();
  const double start = WallSeconds();
  PCOMM_RETURN_IF_ERROR(idle.Open(laden, count));
  const double seconds = WallSeconds() - start;
  const double each = (MemoryBytes() - bytes) / count;
  if (leads) {
    Report("opening", seconds);
    Report("descriptors", CountDescriptors() - descriptors);
    Report("sender", each - Channels::kSlotBytes);
  } else {
    Report("receiver", each);
  }

  std::array<double, 41> ratios = {};
  for (int serial = 0; double& ratio : ratios) {
    PCOMM_ASSIGN_OR_RETURN(const double with, TimePingPongs(laden, ++serial));
    PCOMM_RETURN_IF_ERROR(job.Flush());
    PCOMM_ASSIGN_OR_RETURN(const double without,
                           TimePingPongs(bare.world(), serial));
    PCOMM_RETURN_IF_ERROR(bare.Flush());
    ratio = with / without;
  }
  std::ranges::sort(ratios);
  if (leads) Report("slowdown", ratios[ratios.size() / 2]);
  PCOMM_RETURN_IF_ERROR(Barrier(laden));
  return std::move(bare).Leave();
}

absl::Status IdlePeers(Job& job, int /*count*/) {
  if (job.world().rank() == Rank(0)) Report("bytes", MemoryBytes());
  return absl::OkStatus();
}

absl::Status IdleRank(Job& job, int seconds) {
  Group& pair = job.world();
  Channels channel;
  PCOMM_RETURN_IF_ERROR(channel.Open(pair, 1));
  if (pair.rank() == Rank(0)) {
    absl::SleepFor(absl::Seconds(seconds));
    return channel.senders[0].Send({});
  }
  const double used = ProcessorSeconds();
  const double start = WallSeconds();
  PCOMM_RETURN_IF_ERROR(channel.receivers[0].Receive().status());
  Report("share", (ProcessorSeconds() - used) / (WallSeconds() - start));
  return absl::OkStatus();
}

}  // namespace pcomm::scale
