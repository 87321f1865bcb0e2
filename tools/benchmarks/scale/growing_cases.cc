#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "tools/benchmarks/scale/cases.h"
#include "tools/benchmarks/scale/usage.h"

namespace pcomm::scale {
namespace {

// Reports what the last rank spends on `work`, which all ranks do.
absl::Status Measure(Group& world, absl::FunctionRef<absl::Status()> work,
                     double (*seconds)() = WallSeconds,
                     double (*bytes)() = MemoryBytes) {
  PCOMM_RETURN_IF_ERROR(Barrier(world));
  const double bytes_before = bytes();
  const double start = seconds();
  PCOMM_RETURN_IF_ERROR(work());
  if (world.rank() == Rank(world.size() - 1)) {
    Report("seconds", seconds() - start);
    Report("bytes", bytes() - bytes_before);
  }
  return Barrier(world);
}

}  // namespace

absl::Status ManyChannels(Job& job, int count) {
  Channels channels;
  return Measure(job.world(),
                 [&] { return channels.Open(job.world(), count); });
}

// The last rank greets all the others, who answer. They share the processors,
// so it is its own processor time that counts.
absl::Status ManyPeers(Job& job, int /*count*/) {
  Group& world = job.world();
  const Rank hub(world.size() - 1);
  std::vector<Sender<int>> outs;
  std::vector<Receiver<int>> ins;
  const auto greet = [&] {
    // What the hub did for early peers while it was still in the barrier would
    // not be counted.
    if (world.rank() != hub) absl::SleepFor(absl::Milliseconds(200));
    for (int peer = 0; peer < world.size(); ++peer) {
      if ((world.rank() == hub) == (Rank(peer) == hub)) continue;
      PCOMM_ASSIGN_OR_RETURN(
          auto out,
          world.OpenSender<int>(Rank(peer), "hello", {.capacity = 1}));
      PCOMM_ASSIGN_OR_RETURN(auto in,
                             world.OpenReceiver<int>(Rank(peer), "hello"));
      PCOMM_RETURN_IF_ERROR(out.Send({&peer, 1}));
      outs.push_back(std::move(out));
      ins.push_back(std::move(in));
    }
    for (Receiver<int>& in : ins) PCOMM_RETURN_IF_ERROR(in.Receive().status());
    return absl::OkStatus();
  };
  return Measure(world, greet, ProcessorSeconds);
}

// All are queued before the first is received, and the newest goes first.
absl::Status ManyQueuedMessages(Job& job, int count) {
  Group& pair = job.world();
  const auto pass = [&] {
    for (int i = 0; i < count; ++i) {
      std::array<int, 1> number = {i};
      PCOMM_RETURN_IF_ERROR(
          pair.rank() == Rank(0)
              ? Send(pair, Rank(1), Tag(i), number)
              : ReceiveInto(pair, Rank(0), Tag(count - 1 - i), number)
                    .status());
    }
    return absl::OkStatus();
  };
  return Measure(pair, pass, WallSeconds, PeakResidentBytes);
}

// One message. Its buffer counts as memory.
absl::Status ManyMebibytes(Job& job, int count) {
  Group& pair = job.world();
  const auto pass = [&] {
    std::vector<char> buffer(static_cast<size_t>(count) << 20, 'x');
    return pair.rank() == Rank(0)
               ? Send(pair, Rank(1), Tag(), buffer)
               : ReceiveInto(pair, Rank(0), Tag(), buffer).status();
  };
  return Measure(pair, pass, WallSeconds, PeakResidentBytes);
}

absl::Status AllToAllMemory(Job& job, int count) {
  Group& world = job.world();
  const std::vector<char> in(static_cast<size_t>(count) * world.size(), 'x');
  std::vector<char> out(in.size());
  if (world.rank() == Rank(0))
    Report("arrays", static_cast<double>(in.size() + out.size()));
  return Measure(world, [&] { return AllToAll(world, in, out); });
}

absl::Status ManyGroups(Job& job, int count) {
  std::vector<float> in(1 << 18, 1);
  std::vector<float> out(in.size());
  std::vector<Group> groups;
  const auto use = [&] {
    for (int i = 0; i < count; ++i) {
      PCOMM_ASSIGN_OR_RETURN(Group group, job.world().OnThisHost());
      PCOMM_RETURN_IF_ERROR(AllReduce(group, in, out, Sum()));
      PCOMM_RETURN_IF_ERROR(AllToAll(group, in, out));
      groups.push_back(std::move(group));
    }
    return absl::OkStatus();
  };
  return Measure(job.world(), use);
}

}  // namespace pcomm::scale
