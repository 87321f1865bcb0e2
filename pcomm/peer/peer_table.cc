#include "pcomm/peer/peer_table.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/assertion.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_on_wire.h"
#include "pcomm/base/wire.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/memory/storage.h"
#include "pcomm/telemetry/telemetry.h"

namespace pcomm::internal {
namespace {

absl::Status StatusOfLoss(int peer, Departure departure,
                          const absl::Status& cause) {
  const std::string rank = absl::StrCat("rank ", peer);
  if (departure == Departure::kLeft) {
    return absl::UnavailableError(rank + " has left the job");
  }
  // These say more about the link than about the peer.
  if (absl::IsResourceExhausted(cause) || absl::IsDataLoss(cause)) {
    return InContext("the link to " + rank + " broke", cause);
  }
  return absl::UnavailableError(absl::StrCat(
      rank,
      departure == Departure::kFailed ? " has failed" : " has left or failed",
      " (", cause.message(), ")"));
}

absl::Status StatusOfEvicted(int peer, const absl::Status& cause) {
  return absl::UnavailableError(
      absl::StrCat("rank ", peer, " was evicted (", cause.message(), ")"));
}

}  // namespace

PeerTable::PeerTable(int rank, std::vector<std::unique_ptr<Carrier>> carriers,
                     std::vector<uint8_t> routes, bool asymmetric_fences,
                     Telemetry& telemetry, PeerEvents& events)
    : rank_(rank),
      carriers_(std::move(carriers)),
      routes_(std::move(routes)),
      asymmetric_fences_(asymmetric_fences),
      telemetry_(telemetry),
      events_(events) {}

bool PeerTable::NeedsPoll() const {
  return has_pending_losses() ||
         std::ranges::any_of(carriers_, [](const auto& carrier) {
           return carrier->NeedsPoll();
         });
}

bool PeerTable::Advance(Poll poll) {
  if (stopped_) return false;
  bool changed = false;
  for (const auto& carrier : carriers_)
    changed |= carrier->Advance(poll, *this);
  if (ABSL_PREDICT_TRUE(!has_pending_losses())) return changed;
  ReportDismissals();
  if (!eviction_.ok()) events_.OnEvicted(eviction_);
  return true;
}

void PeerTable::OnFrame(int peer, std::string_view bytes) {
  if (IsGone(peer) || !eviction_.ok()) return;
  if (bytes.empty()) return Reject(peer, "an empty frame");
  const auto protocol = static_cast<Protocol>(bytes.front());
  bytes.remove_prefix(1);
  if (protocol != Protocol::kPeer) {
    return events_.OnFrame(peer, protocol, bytes);
  }
  const std::optional<DismissalFrame> frame = FromWire<DismissalFrame>(bytes);
  if (!frame || frame->rank < 0 || frame->rank >= size()) {
    return Reject(peer, "a malformed dismissal");
  }
  On(peer, *frame);
}

void PeerTable::OnWritten(int peer, uint64_t token) {
  events_.OnWritten(peer, token);
}

void PeerTable::OnLost(int peer, Departure departure,
                       const absl::Status& cause) {
  if (const auto gone = gone_.find(peer); gone != gone_.end()) {
    gone->second.aftermath = Aftermath::kCutOff;
    gone->second.quarantine.clear();
    return;
  }
  // An evicted rank must not take the ranks that go on for failed.
  if (!eviction_.ok()) return;
  // On one host, a link ends of itself only with the peer's job or process.
  const bool has_ended =
      departure == Departure::kLeft ||
      (CarrierTo(peer).shares_memory() && absl::IsUnavailable(cause));
  const auto dismissed = dismissed_.extract(peer);
  MarkGone(peer,
           {dismissed.empty() ? StatusOfLoss(peer, departure, cause)
                              : dismissed.mapped(),
            has_ended ? Aftermath::kNothing : Aftermath::kCutOff},
           /*has_failed=*/departure == Departure::kFailed);
}

void PeerTable::MarkGone(int peer, GonePeer gone, bool has_failed) {
  PCOMM_ASSERT(!gone.status.ok() && !IsGone(peer));
  gone_.emplace(peer, std::move(gone));
  if (has_failed) failed_.push_back(peer);
  events_.OnLost(peer);
}

void PeerTable::Reject(int peer, std::string_view offence) {
  if (!stopped_) CarrierTo(peer).Disconnect(peer, absl::DataLossError(offence));
}

void PeerTable::DismissForShortage(int peer, const absl::Status& cause) {
  Dismiss(peer, {.rank = peer, .cause = StatusOnWire::Of(cause)},
          StatusOfLoss(peer, Departure::kFailed, cause));
}

void PeerTable::Evict(int peer, std::span<const int> witnesses,
                      const absl::Status& cause) {
  const DismissalFrame frame = {peer, 1, StatusOnWire::Of(cause)};
  Dismiss(peer, frame, StatusOfEvicted(peer, cause));
  for (const int witness : witnesses) {
    if (witness != peer && witness != rank_) {
      Send(witness, Protocol::kPeer, frame);
    }
  }
}

void PeerTable::Dismiss(int peer, const DismissalFrame& frame,
                        absl::Status status) {
  if (IsGone(peer) || !dismissed_.emplace(peer, std::move(status)).second) {
    return;
  }
  Send(peer, Protocol::kPeer, frame);
  has_pending_losses_.store(true, std::memory_order_relaxed);
}

void PeerTable::On(int peer, const DismissalFrame& frame) {
  const absl::Status cause = frame.cause.ToError();
  if (frame.is_eviction == 0) {
    CarrierTo(peer).Disconnect(peer, cause);
  } else if (dismissed_.contains(peer)) {
    // A rank that was evicted has no say any more.
  } else if (frame.rank != rank_) {
    Dismiss(frame.rank, frame, StatusOfEvicted(frame.rank, cause));
  } else {
    eviction_ = absl::FailedPreconditionError(absl::StrCat(
        "this rank was evicted from the job (", cause.message(), ")"));
    has_pending_losses_.store(true, std::memory_order_relaxed);
  }
}

void PeerTable::ReportDismissals() {
  while (!dismissed_.empty()) {
    const auto dismissed = dismissed_.extract(dismissed_.begin());
    MarkGone(dismissed.key(), {dismissed.mapped(), Aftermath::kLinked},
             /*has_failed=*/true);
  }
  has_pending_losses_.store(false, std::memory_order_relaxed);
}

void PeerTable::Quarantine(int peer, std::shared_ptr<void> memory) {
  if (AftermathOf(peer) == Aftermath::kLinked && !stopped_) {
    gone_.at(peer).quarantine.push_back(std::move(memory));
  }
}

void PeerTable::Shield(int peer, const std::shared_ptr<Storage>& storage,
                       const Registration* registration) {
  const Aftermath aftermath = AftermathOf(peer);
  if (storage == nullptr || aftermath == Aftermath::kNothing) return;
  const bool is_open = registration != nullptr && !registration->mediated();
  if (is_open && storage->block() != nullptr) storage->block()->SetAside();
  // A put with a key that is gone would break the link, as if this rank had
  // died.
  if (is_open && !IsGone(peer) && !stopped_ &&
      storage->registered() != nullptr) {
    kept_registrations_.push_back(storage->registered());
  }
  // The carrier may also still be reading the storage, for a write of its own.
  if (aftermath == Aftermath::kLinked &&
      (is_open || !CarrierTo(peer).shares_memory())) {
    storage->MarkCompromised();
    Quarantine(peer, storage);
  }
}

absl::Status PeerTable::StatusOf(int peer) const {
  const auto gone = gone_.find(peer);
  return gone == gone_.end() ? absl::OkStatus() : gone->second.status;
}

std::vector<int> PeerTable::ListGone() const {
  std::vector<int> peers;
  peers.reserve(gone_.size());
  for (const auto& [peer, gone] : gone_) peers.push_back(peer);
  std::ranges::sort(peers);
  return peers;
}

Aftermath PeerTable::AftermathOf(int peer) const {
  const auto gone = gone_.find(peer);
  return gone == gone_.end() ? Aftermath::kCutOff : gone->second.aftermath;
}

void PeerTable::Stop() {
  if (std::exchange(stopped_, true)) return;
  for (const auto& carrier : carriers_) carrier->Stop();
  for (auto& [peer, gone] : gone_) gone.quarantine.clear();
  kept_registrations_.clear();
  dismissed_.clear();
  has_pending_losses_.store(false, std::memory_order_relaxed);
}

}  // namespace pcomm::internal
