#include "pcomm/runtime/engine.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/mutex.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/wire.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/frames.h"
#include "pcomm/peer/group_frames.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/runtime/engine_setup.h"
#include "pcomm/telemetry/tracer.h"

namespace pcomm::internal {
namespace {

// A pool of shared memory serves the network too, but not the other way round.
Carrier& HomeOf(const PeerTable& peers, std::span<const int> hosts) {
  const int rank = peers.rank();
  const bool shares_host = std::ranges::count(hosts, hosts[rank]) > 1;
  return peers.CarrierTo(shares_host ? rank : (rank + 1) % peers.size());
}

std::unique_ptr<Tracer> NewTracer(EngineSetup& setup, Platform& platform) {
  if (!setup.trace) return nullptr;
  return std::make_unique<Tracer>(platform, *std::move(setup.trace),
                                  setup.job_id, setup.rank);
}

}  // namespace

Engine::Engine(EngineSetup& setup, Mutex& mutex, Platform& platform,
               std::span<const int> hosts)
    : prints_summary_(setup.summary),
      budget_(setup.rank, setup.memory_budget),
      telemetry_(platform, NewTracer(setup, platform)),
      peers_(setup.rank, std::move(setup.carriers), std::move(setup.routes),
             platform.has_asymmetric_fences(), telemetry_, *this),
      home_(HomeOf(peers_, hosts)),
      groups_(peers_, *this),
      progress_(mutex, platform, peers_, setup.default_timeout,
                setup.explain_after),
      channels_(peers_, groups_, progress_, budget_),
      shared_blocks_(peers_, groups_, budget_),
      p2p_(channels_, home_, hosts, setup.unexpected_budget,
           setup.compression) {}

Traffic Engine::CountTraffic() {
  std::vector<Flow> open;
  channels_.outbound.AppendFlows(open);
  channels_.inbound.AppendFlows(open);
  return telemetry_.traffic().Read(std::move(open), [this](int peer) {
    return peers_.CarrierTo(peer).NameOfLink(peer);
  });
}

void Engine::OnFrame(int peer, Protocol protocol, std::string_view bytes) {
  if (protocol == Protocol::kChannel) {
    if (const auto frame = FromWire<ChannelFrame>(bytes)) {
      return channels_.On(peer, *frame);
    }
  } else if (protocol == Protocol::kGroup) {
    if (const auto frame = FromWire<GroupFrame>(bytes)) {
      return groups_.On(peer, *frame);
    }
  } else if (protocol == Protocol::kBoard) {
    if (const auto frame = FromWire<BoardFrame>(bytes)) {
      return shared_blocks_.On(peer, *frame);
    }
  }
  peers_.Reject(peer, "a malformed frame");
}

void Engine::OnWritten(int peer, uint64_t token) {
  channels_.inbound.OnMessage(peer, token);
}

void Engine::OnLost(int peer) {
  const absl::Status status = peers_.StatusOf(peer);
  // A peer says no goodbye to a rank that has said its own.
  if (Tracer* const tracer = telemetry_.tracer();
      tracer != nullptr && peers_.HasFailed(peer) && peers_.own_status().ok()) {
    tracer->Mark(absl::StrCat("rank ", peer, " failed"), status.message());
  }
  channels_.outbound.OnLost(peer, status);
  channels_.inbound.OnLost(peer, status);
  shared_blocks_.OnLost(peer);
  p2p_.OnLost(peer);
  groups_.OnLost(peer);
}

void Engine::SendDropped(int peer, uint64_t group) {
  p2p_.SendDropped(peer, group);
}

void Engine::OnDropped(const GroupRecord& group) {
  channels_.inbound.DropOffers(group.id());
  shared_blocks_.OnDropped(group.id());
  p2p_.OnDropped(group);
}

void Engine::OnForgotten(uint64_t group) {
  if (Tracer* const tracer = telemetry_.tracer()) tracer->ForgetGroup(group);
  channels_.inbound.directory().Forget(group);
  shared_blocks_.OnDropped(group);
}

void Engine::OnMemberDropped(const GroupRecord& group, int peer) {
  channels_.inbound.directory().SignalUnmatchedIn(group.id());
  shared_blocks_.ChangeEpoch();
  p2p_.OnMemberDropped(group, peer);
}

void Engine::OnRevoked(const GroupRecord& group) {
  channels_.outbound.OnRevoked(group.id());
  channels_.inbound.SignalAll();
  shared_blocks_.ChangeEpoch();
  p2p_.OnRevoked(group);
}

}  // namespace pcomm::internal
