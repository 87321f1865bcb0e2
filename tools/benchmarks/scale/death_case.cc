#include <unistd.h>

#include <functional>
#include <future>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/benchmarks/scale/cases.h"
#include "tools/benchmarks/scale/usage.h"

namespace pcomm::scale {

absl::Status Death(Job& job, int /*count*/) {
  Group& pair = job.world();
  constexpr Rank kVictim(0);
  // Both ranks are on one machine, and so share the clock.
  PCOMM_ASSIGN_OR_RETURN(const double end,
                         AllReduce(pair, WallSeconds() + 0.3, Max()));
  if (pair.rank() == kVictim) {
    while (WallSeconds() < end) PCOMM_RETURN_IF_ERROR(job.Poll());
    _exit(0);  // To its peer, no different from a kill.
  }

  PCOMM_ASSIGN_OR_RETURN(auto in, pair.OpenReceiver<int>(kVictim, "in"));
  PCOMM_ASSIGN_OR_RETURN(auto member,
                         pair.OpenReceiver<int>(kVictim, "member"));
  PCOMM_ASSIGN_OR_RETURN(
      auto out,
      pair.OpenSender<int>(kVictim, "out", {.capacity = 1, .depth = 1}));
  PCOMM_RETURN_IF_ERROR(out.Send({}));
  PCOMM_ASSIGN_OR_RETURN(auto region, Region<int>::Allocate(pair, 1));
  Pending<int> lent = Expose(pair, kVictim, Tag(), std::move(region));
  WaitSet set;
  PCOMM_RETURN_IF_ERROR(set.Add(member, 0));
  const std::vector<int> large(1 << 20);
  const std::function<absl::Status()> waits[] = {
      [&] { return in.Receive().status(); },
      [&] { return out.Reserve().status(); },
      [&] {
        return set.Wait().ok() ? member.Receive().status() : absl::OkStatus();
      },
      [&] { return pair.Accept<int>("any").status(); },
      [&] { return Receive<int>(pair, kVictim, kAnyTag).status(); },
      [&] { return Probe(pair, kAnyRank, kAnyTag).status(); },
      [&] { return Send(pair, kVictim, Tag(), large); },
      [&] { return lent.Wait(); },
      [&] { return Barrier(pair); },
  };
  std::vector<std::future<absl::Status>> results;
  for (const auto& wait : waits)
    results.push_back(std::async(std::launch::async, wait));
  for (auto& result : results) {
    if (const absl::Status status = result.get();
        !absl::IsUnavailable(status)) {
      return absl::InternalError(
          absl::StrCat("a wait ended with ", status.ToString()));
    }
  }
  Report("seconds", WallSeconds() - end);
  return absl::OkStatus();
}

}  // namespace pcomm::scale
