// A rank that leaves goes through these stages, all within one deadline:
//
//   1. It passes on the messages to all that it holds.
//   2. It fails the program's calls, and ends its channels.
//   3. It waits until its tagged messages are taken, and shuts its links.
//   4. It waits until all that it has written is in its peers' memory.
//   5. It says goodbye, and stops the carriers.
//
// After a stage that fails it skips the waits, but not the rest.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/options.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/frames.h"
#include "pcomm/channel/out_ring.h"
#include "pcomm/channel/outbound.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/runtime/engine.h"
#include "pcomm/telemetry/tracer.h"
#include "pcomm/telemetry/traffic_counters.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {
namespace {

// A peer that misses the goodbye has all its data; it only takes this rank for
// failed. That is not worth waiting long for a peer that is busy.
constexpr Nanos kLongestGoodbye = std::chrono::seconds(1);

// A goodbye needs a round trip, which even a call that is out of time grants
// it.
constexpr Nanos kShortestGoodbye = std::chrono::milliseconds(10);

WaitDescription WaitForDelivery(int peer) {
  return {
      .what = absl::StrCat("for rank ", peer, " to take what was sent to it"),
      .peers = {peer}};
}

}  // namespace

absl::Status Engine::Flush(const Deadline& deadline) {
  PCOMM_RETURN_IF_ERROR(status());
  progress_.Advance();
  absl::Status result = AwaitLinks(deadline);
  if (result.ok()) result = AwaitDelivery(Safety::kOnItsWay, deadline);
  return InContext(absl::StrCat("rank ", peers_.rank(), ", flushing"), result);
}

absl::Status Engine::Leave(const Deadline& deadline) {
  PCOMM_RETURN_IF_ERROR(status());
  if (progress_.dispatcher().InCallback()) {
    return absl::FailedPreconditionError("a handler cannot leave the job");
  }
  // Channels that have been asked for meet their receivers before those close.
  progress_.Advance(Poll::kFull);
  p2p_.StopWithholding();
  absl::Status result = InContext(
      "a message to all is not yet passed on",
      progress_.Await(
          [this] { return !p2p_.is_forwarding(); },
          [] { return WaitDescription{"to pass on a message to all"}; },
          deadline));
  PCOMM_RETURN_IF_ERROR(status());

  EndUse(absl::FailedPreconditionError("this rank has left the job"),
         Ending::kClosed);
  progress_.WakeSleepers();
  if (result.ok()) result = AwaitLinks(deadline);
  p2p_.Shut(status());
  progress_.WakeSleepers();
  if (result.ok()) result = AwaitDelivery(Safety::kDelivered, deadline);

  result.Update(channels_.outbound.ReportLosses());
  if (!p2p_.loss().ok()) {
    result.Update(absl::DataLossError(
        absl::StrCat("messages were lost; first: ", p2p_.loss().message())));
  }
  if (prints_summary_ && !peers_.stopped()) {
    absl::FPrintF(stderr, "%s", Summarize(peers_.rank(), CountTraffic()));
  }
  if (Tracer* const tracer = telemetry_.tracer())
    result.Update(tracer->Flush());

  SayGoodbye(deadline);
  peers_.Stop();
  return InContext(absl::StrCat("rank ", peers_.rank(), ", leaving"), result);
}

void Engine::Abandon(const absl::Status& cause) {
  peers_.Stop();
  if (Tracer* const tracer = telemetry_.tracer()) tracer->Flush().IgnoreError();
  if (status().ok()) EndUse(cause, Ending::kDropped);
  p2p_.Shut(status());
}

void Engine::EndUse(const absl::Status& cause, Ending ending) {
  peers_.set_own_status(cause);
  progress_.dispatcher().Stop();
  channels_.inbound.StopAll(ending);
  channels_.outbound.EndAll(ending);
  shared_blocks_.ChangeEpoch();
  p2p_.Close(cause);
}

absl::Status Engine::AwaitLinks(const Deadline& deadline) {
  std::optional<int> busy;
  const absl::Status waited = progress_.Await(
      [&] { return !(busy = p2p_.FirstBusyPeer()).has_value(); },
      [&] { return WaitForDelivery(*busy); }, deadline);
  if (waited.ok()) return absl::OkStatus();
  return InContext(
      absl::StrCat("rank ", *busy, " has not taken what was sent to it"),
      waited);
}

absl::Status Engine::AwaitDelivery(Safety safe, const Deadline& deadline) {
  const OutRing* ungranted = nullptr;
  Outbound::Key granted_below = {0, 0};
  const absl::Status granted = progress_.Await(
      [&] {
        ungranted = channels_.outbound.FirstUngranted(granted_below);
        return ungranted == nullptr || peers_.stopped();
      },
      [&] { return WaitForDelivery(ungranted->peer()); }, deadline);
  if (!granted.ok()) {
    return InContext(ungranted->label() + " is not yet accepted", granted);
  }
  if (peers_.stopped()) return status();
  return AwaitFlush(channels_.outbound.Peers(), safe, deadline);
}

absl::Status Engine::AwaitFlush(const std::vector<int>& peers, Safety safe,
                                const Deadline& deadline) {
  std::vector<uint64_t> marks;
  marks.reserve(peers.size());
  for (const int peer : peers) {
    marks.push_back(peers_.CarrierTo(peer).Flush(peer, safe));
  }
  for (size_t i = 0; i < peers.size(); ++i) {
    const int peer = peers[i];
    PCOMM_RETURN_IF_ERROR(InContext(
        absl::StrCat("messages to rank ", peer, " are not yet delivered"),
        progress_.Await(
            [&] {
              return peers_.stopped() || peers_.IsGone(peer) ||
                     peers_.CarrierTo(peer).IsFlushed(peer, marks[i]);
            },
            [&] { return WaitForDelivery(peer); }, deadline)));
  }
  return absl::OkStatus();
}

void Engine::SayGoodbye(const Deadline& deadline) {
  if (peers_.stopped()) return;
  const Nanos left = deadline.stop().stop_requested()
                         ? Nanos::zero()
                         : progress_.TimeLeft(deadline);
  const WaitOptions briefly = {.timeout = absl::FromChrono(std::clamp(
                                   left, kShortestGoodbye, kLongestGoodbye))};
  const Deadline goodbye(briefly);
  // Members repeat only the revocations of a rank that has failed. So this one
  // must not count as having left while some of them may yet miss its own.
  const std::vector<int> told(groups_.told().begin(), groups_.told().end());
  if (!AwaitFlush(told, Safety::kOnItsWay, goodbye).ok() || peers_.stopped()) {
    return;
  }
  for (const auto& carrier : peers_.carriers()) carrier->SayGoodbye();
  const auto are_flushed = [&] {
    return peers_.stopped() ||
           std::ranges::all_of(peers_.carriers(), [](const auto& carrier) {
             return carrier->GoodbyesAreFlushed();
           });
  };
  progress_
      .Await(
          are_flushed, [] { return WaitDescription{"to say goodbye"}; },
          goodbye)
      .IgnoreError();
}

}  // namespace pcomm::internal
