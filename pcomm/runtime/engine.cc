#include "pcomm/runtime/engine.h"

#include <algorithm>
#include <cstdio>
#include <variant>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"

namespace pcomm::internal {
namespace {

// A peer that misses the goodbye has all its data; it only takes this rank for
// failed. That is not worth waiting long for a peer that is busy.
constexpr absl::Duration kGoodbyeTimeout = absl::Seconds(1);

WaitDescription WaitForDelivery(int peer) {
  return {
      .what = absl::StrCat("for rank ", peer, " to take what was sent to it"),
      .peers = {peer}};
}

}  // namespace

std::shared_ptr<Engine> Engine::Create(EngineSetup setup) {
  return {new Engine(std::move(setup)), [](Engine* engine) {
            if (engine->inherited()) return;
            engine->Abandon();
            delete engine;
          }};
}

Engine::Engine(EngineSetup setup)
    : rank_(setup.rank),
      size_(static_cast<int>(setup.routes.size())),
      job_id_(setup.job_id),
      hosts_(std::move(setup.hosts)),
      shares_host_(std::ranges::count(hosts_, hosts_[rank_]) > 1),
      summary_(setup.summary),
      platform_(std::move(setup.platform)),
      telemetry_(*platform_,
                 setup.trace.valid()
                     ? std::make_unique<Tracer>(
                           *platform_, std::move(setup.trace), job_id_, rank_)
                     : nullptr),
      peers_(rank_, std::move(setup.carriers), std::move(setup.routes),
             platform_->has_asymmetric_fences(), telemetry_),
      budget_(rank_, setup.memory_budget),
      groups_(liveness_, *this),
      outbound_(peers_, budget_),
      inbound_(peers_, budget_, groups_),
      progress_(mutex_, *platform_, peers_, *this, setup.default_timeout,
                setup.explain_after),
      p2p_(peers_, budget_, liveness_, groups_, outbound_, inbound_,
           progress_.services(), hosts_, setup.unexpected_budget) {
  if (platform_->has_asymmetric_fences()) mutex_.BiasToThisThread();
}

absl::Status Engine::InheritedError() {
  return absl::FailedPreconditionError(
      "this handle belongs to the parent process; a forked child cannot use "
      "it");
}

void Engine::Send(int peer, const GroupHelloFrame& frame) {
  mutex_.AssumeHeld();
  peers_.Post(peer, frame);
}

void Engine::Send(int peer, const RevokeFrame& frame) {
  mutex_.AssumeHeld();
  peers_.Post(peer, frame);
}

void Engine::SendDropped(int peer, uint64_t group) {
  mutex_.AssumeHeld();
  if (status_.ok()) p2p_.SendDropped(peer, group);
}

void Engine::OnDropped(const GroupRecord& group) {
  mutex_.AssumeHeld();
  inbound_.DropOffers(group.id());
  p2p_.matcher().DiscardUnwanted(group.id());
}

void Engine::OnForgotten(uint64_t group) {
  mutex_.AssumeHeld();
  inbound_.directory().Forget(group);
}

void Engine::OnMemberDropped(const GroupRecord& group, int peer) {
  mutex_.AssumeHeld();
  inbound_.directory().SignalUnmatchedIn(group.id());
  p2p_.OnMemberDropped(group, peer);
}

void Engine::OnRevoked(const GroupRecord& group) {
  mutex_.AssumeHeld();
  outbound_.OnRevoked(group.id());
  inbound_.SignalAll();
  p2p_.OnRevoked(group);
}

absl::Status Engine::StartProgressThread() {
  const MutexLock lock(mutex_);
  PCOMM_ASSIGN_OR_RETURN(join_thread_,
                         platform_->Spawn([engine = shared_from_this()] {
                           const MutexLock held(engine->mutex_);
                           engine->progress_.RunInBackground();
                         }));
  return absl::OkStatus();
}

void Engine::JoinProgressThread() {
  if (inherited()) return;
  std::function<void()> join;
  {
    const MutexLock lock(mutex_);
    std::swap(join, join_thread_);
  }
  if (join) join();
}

absl::StatusOr<int> Engine::ArmDescriptor(Waitable* awaited) {
  PCOMM_RETURN_IF_ERROR(CheckNotInherited());
  const Call call(*this);
  PCOMM_RETURN_IF_ERROR(status_);
  return progress_.ArmDescriptor(awaited);
}

absl::StatusOr<Traffic> Engine::CountTraffic() {
  PCOMM_RETURN_IF_ERROR(CheckNotInherited());
  const Call call(*this);
  PCOMM_RETURN_IF_ERROR(status_);
  return ReadTraffic();
}

Traffic Engine::ReadTraffic() {
  std::vector<Flow> open;
  outbound_.AppendFlows(open);
  inbound_.AppendFlows(open);
  return telemetry_.traffic().Read(open, [this](int peer) {
    mutex_.AssumeHeld();
    return peers_.CarrierTo(peer).NameOfLink(peer);
  });
}

std::vector<WaitDescription> Engine::DescribeWaits() {
  const MutexLock lock(mutex_);
  return progress_.DescribeWaits();
}

absl::Status Engine::PollOnce() {
  PCOMM_RETURN_IF_ERROR(CheckNotInherited());
  const Call call(*this);
  progress_.Drain();
  return status_;
}

absl::Status Engine::Flush(const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckNotInherited());
  Deadline deadline(wait);
  const Call call(*this);
  PCOMM_RETURN_IF_ERROR(status_);
  progress_.Advance();
  absl::Status result = AwaitMail(deadline);
  if (result.ok()) result = AwaitDelivery(Safety::kOnItsWay, deadline);
  return InContext(absl::StrCat("rank ", rank_, ", flushing"), result);
}

absl::Status Engine::Leave(const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckNotInherited());
  const Call call(*this);
  PCOMM_RETURN_IF_ERROR(status_);
  if (progress_.dispatcher().InCallback()) {
    return absl::FailedPreconditionError("a handler cannot leave the job");
  }
  // Channels that have been asked for meet their receivers before those close.
  progress_.Advance(Poll::kFull);
  Deadline deadline(wait);
  absl::Status result = InContext(
      "a message to all is not yet passed on",
      progress_.Await(
          [this] {
            mutex_.AssumeHeld();
            return !p2p_.is_passing_on();
          },
          [] { return WaitDescription{"to pass on a message to all"}; },
          deadline));
  PCOMM_RETURN_IF_ERROR(status_);
  EndUse("this rank has left the job", Ending::kClosed);

  if (result.ok()) result = AwaitMail(deadline);
  p2p_.Shut(status_);
  progress_.WakeSleepers();
  if (result.ok()) result = AwaitDelivery(Safety::kDelivered, deadline);
  result.Update(outbound_.ReportLosses());
  if (!p2p_.loss().ok()) {
    result.Update(absl::DataLossError(
        absl::StrCat("messages were lost; first: ", p2p_.loss().message())));
  }
  if (summary_ && !peers_.stopped()) {
    absl::FPrintF(stderr, "%s", Summarize(rank_, ReadTraffic()));
  }
  if (Tracer* const tracer = telemetry_.tracer()) {
    result.Update(tracer->Flush());
  }
  SayGoodbye();
  peers_.Stop();
  progress_.WakeSleepers();
  return InContext(absl::StrCat("rank ", rank_, ", leaving"), result);
}

void Engine::EndUse(std::string_view why, Ending ending) {
  status_ = absl::FailedPreconditionError(why);
  progress_.dispatcher().Stop();
  inbound_.StopAll(ending);
  outbound_.EndAll(ending);
  p2p_.Close(status_);
  progress_.WakeSleepers();
}

absl::Status Engine::AwaitMail(Deadline& deadline) {
  std::optional<int> busy;
  const absl::Status waited = progress_.Await(
      [&] {
        mutex_.AssumeHeld();
        busy = p2p_.FirstBusyPeer();
        return !busy.has_value();
      },
      [&] { return WaitForDelivery(*busy); }, deadline);
  if (waited.ok()) return absl::OkStatus();
  return InContext(
      absl::StrCat("rank ", *busy, " has not taken what was sent to it"),
      waited);
}

absl::Status Engine::AwaitDelivery(Safety safe, Deadline& deadline) {
  const OutRing* ungranted = nullptr;
  Outbound::Key granted_below = {0, 0};
  const absl::Status granted = progress_.Await(
      [&] {
        mutex_.AssumeHeld();
        ungranted = outbound_.FirstUngranted(granted_below);
        return ungranted == nullptr || peers_.stopped();
      },
      [&] { return WaitForDelivery(ungranted->peer()); }, deadline);
  if (!granted.ok()) {
    return InContext(ungranted->label() + " is not yet accepted", granted);
  }
  if (peers_.stopped()) return status_;
  return AwaitFlush(outbound_.Peers(), safe, deadline);
}

absl::Status Engine::AwaitFlush(const std::vector<int>& ranks, Safety safe,
                                Deadline& deadline) {
  std::vector<std::pair<int, uint64_t>> marks;
  marks.reserve(ranks.size());
  for (const int peer : ranks) {
    marks.emplace_back(peer, peers_.CarrierTo(peer).Flush(peer, safe));
  }
  for (const std::pair<int, uint64_t>& mark : marks) {
    const int peer = mark.first;
    PCOMM_RETURN_IF_ERROR(InContext(
        absl::StrCat("messages to rank ", peer, " are not yet delivered"),
        progress_.Await(
            [&] {
              mutex_.AssumeHeld();
              return peers_.stopped() || liveness_.IsGone(peer) ||
                     peers_.CarrierTo(peer).IsFlushed(peer, mark.second);
            },
            [&] { return WaitForDelivery(peer); }, deadline)));
  }
  return absl::OkStatus();
}

void Engine::SayGoodbye() {
  if (peers_.stopped()) return;
  const WaitOptions briefly = {.timeout = kGoodbyeTimeout};
  Deadline deadline(briefly);
  // Members repeat only the revocations of a rank that has failed. So this one
  // must not count as having left while some of them may yet miss its own.
  const std::vector<int> told(groups_.told().begin(), groups_.told().end());
  if (!AwaitFlush(told, Safety::kOnItsWay, deadline).ok() || peers_.stopped()) {
    return;
  }
  for (const auto& carrier : peers_.carriers()) carrier->SayGoodbye();
  progress_
      .Await(
          [&] {
            mutex_.AssumeHeld();
            return peers_.stopped() ||
                   std::ranges::all_of(peers_.carriers(), [](const auto& each) {
                     return each->GoodbyesAreFlushed();
                   });
          },
          [] { return WaitDescription{"to say goodbye"}; }, deadline)
      .IgnoreError();
}

void Engine::Abandon() {
  if (inherited()) return;
  const MutexLock lock(mutex_);
  peers_.Stop();
  if (Tracer* const tracer = telemetry_.tracer()) {
    tracer->Flush().IgnoreError();
  }
  if (status_.ok()) EndUse("this rank's Job was dropped", Ending::kDropped);
  p2p_.Shut(status_);
  progress_.WakeSleepers();
}

void Engine::OnFrame(int peer, std::string_view bytes) {
  mutex_.AssumeHeld();
  const std::optional<Frame> frame = FromWire<Frame>(bytes);
  if (!frame) return peers_.Reject(peer, "a malformed frame");
  // The analysis does not see that lambdas run under the lock.
  Inbound* const inbound = &inbound_;
  Outbound* const outbound = &outbound_;
  GroupTable* const groups = &groups_;
  std::visit(
      absl::Overload(
          [&](const OpenFrame& open) { inbound->OnOpen(peer, open); },
          [&](const EndFrame& end) { inbound->OnEnd(peer, end); },
          [&](const MessageBellFrame& bell) {
            inbound->OnMessage(peer, bell.ring);
          },
          [&](const ProbeStartFrame& probe) { inbound->OnProbe(peer, probe); },
          [&](const ProbeEndFrame& probe) { inbound->OnProbe(peer, probe); },
          [&](const RevokeFrame& revoke) { groups->On(peer, revoke); },
          [&](const GroupHelloFrame& hello) { groups->On(peer, hello); },
          [&](const GroupDroppedFrame& dropped) {
            groups->On(peer, dropped, GroupTable::Route::kFrame);
          },
          [&](const auto& for_sender) {
            outbound->Dispatch(peer, for_sender);
          }),
      *frame);
}

void Engine::OnWritten(int peer, uint64_t token) {
  mutex_.AssumeHeld();
  inbound_.OnMessage(peer, token);
}

void Engine::OnLost(int peer, Departure departure, const absl::Status& cause) {
  mutex_.AssumeHeld();
  // On one host, a link ends of itself only with the peer's job or process.
  const bool has_ended =
      departure == Departure::kLeft ||
      (peers_.CarrierTo(peer).shares_memory() && absl::IsUnavailable(cause));
  liveness_.Record(peer, departure, cause, /*may_be_alive=*/!has_ended);
  const absl::Status status = liveness_.StatusOf(peer);
  outbound_.OnLost(peer, status);
  inbound_.OnLost(peer, status);
  p2p_.OnLost(peer);
  groups_.OnLost(peer);
}

}  // namespace pcomm::internal
