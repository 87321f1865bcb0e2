// The peer table knows how this rank reaches each other rank, and which of them
// are gone. A peer's id is its rank in the job, and is never used again.
//
//              first use           the carrier reports the link's end
//   unknown  ------------>  linked  ---------------------------------->  gone
//                              |                                          ^
//                              +------------------------------------------+
//                                  this rank dismisses the peer
//
// A carrier connects in the background, so no call here blocks. To dismiss a
// peer is to tell it why, and to ignore it from then on. The link stays, so
// that the peer hears the reason whenever it next polls; it then ends the link.

#ifndef PCOMM_PEER_PEER_TABLE_H_
#define PCOMM_PEER_PEER_TABLE_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "pcomm/base/fence.h"
#include "pcomm/base/status_on_wire.h"
#include "pcomm/base/wire.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/memory/storage.h"
#include "pcomm/telemetry/telemetry.h"

namespace pcomm::internal {

// This is the first byte of every frame.
enum class Protocol : uint8_t { kPeer, kGroup, kChannel, kBoard };

// Says that the sender has dismissed `rank`.
struct DismissalFrame {
  int32_t rank = 0;
  // An eviction ends that rank's part in the job, and goes to other ranks too.
  // Any other dismissal ends only the link between the two.
  uint8_t is_eviction = 0;
  StatusOnWire cause = {};

  static auto Fields(auto& s) {
    return std::tie(s.rank, s.is_eviction, s.cause);
  }
};

// Says what a peer that is gone can still do to memory that was open to it.
enum class Aftermath {
  kNothing,  // Its job or its process has ended.
  kCutOff,   // It may live, so that memory must not serve anything else.
  kLinked,   // Also, writes are still on their way, in both directions.
};

// Receives what PeerTable::Advance finds.
class PeerEvents {
 public:
  virtual void OnFrame(int peer, Protocol protocol, std::string_view frame) = 0;
  virtual void OnWritten(int peer, uint64_t token) = 0;
  // This comes once for a peer, and nothing from that peer follows it.
  virtual void OnLost(int peer) = 0;
  // No carrier is in the middle of a call, so the table may be stopped.
  virtual void OnEvicted(const absl::Status& cause) = 0;

 protected:
  ~PeerEvents() = default;
};

// All calls need the job's lock, unless they say otherwise.
class PeerTable final : private CarrierEvents {
 public:
  // `routes` has an index into `carriers` for each rank of the job.
  PeerTable(int rank, std::vector<std::unique_ptr<Carrier>> carriers,
            std::vector<uint8_t> routes, bool asymmetric_fences,
            Telemetry& telemetry, PeerEvents& events);

  // These five need no lock.
  int rank() const { return rank_; }
  int size() const { return static_cast<int>(routes_.size()); }
  Carrier& CarrierTo(int peer) const { return *carriers_[routes_[peer]]; }
  const std::vector<std::unique_ptr<Carrier>>& carriers() const {
    return carriers_;
  }
  // Returns whether a Poll::kQuick may find something.
  bool NeedsPoll() const;

  Telemetry& telemetry() const { return telemetry_; }

  // Returns whether rings may be used without the lock. A trace has to see each
  // call.
  bool opens_gates() const {
    return asymmetric_fences_ && telemetry_.tracer() == nullptr;
  }

  // Goes between a store to a shared ring and the look at its doorbell.
  void FenceBeforeDoorbell() const {
    asymmetric_fences_ ? LightFence() : FullFence();
  }

  // Traffic.

  // Does nothing for a peer that is gone, or after Stop.
  template <typename Frame>
  void Send(int peer, Protocol protocol, const Frame& frame,
            Urgency urgency = Urgency::kNow) {
    if (stopped_ || IsGone(peer)) return;
    encoded_.assign(1, static_cast<char>(protocol));
    WireWriter(encoded_).Write(frame);
    CarrierTo(peer).SendFrame(peer, encoded_, urgency);
  }

  // Polls the carriers, and reports their news. Returns whether there was any.
  bool Advance(Poll poll);

  // Returns whether Advance has news that no descriptor will announce.
  bool has_pending_losses() const {
    return has_pending_losses_.load(std::memory_order_relaxed);
  }

  // Giving a peer up. It counts as gone from the next Advance on.

  // Ends the link to a peer that has broken the protocol.
  void Reject(int peer, std::string_view offence);

  // Dismisses a peer whose link cannot go on for lack of memory. Both ends then
  // report `cause`, so that neither takes the other for dead.
  void DismissForShortage(int peer, const absl::Status& cause);

  // Dismisses a peer that does not answer, and has the `witnesses` do the same.
  void Evict(int peer, std::span<const int> witnesses,
             const absl::Status& cause);

  // Keeps memory alive for as long as a peer's Aftermath is kLinked.
  void Quarantine(int peer, std::shared_ptr<void> memory);

  // Does what the peer's Aftermath asks for to a storage of an unfinished
  // transfer. `registration` is null if the storage was not open to the peer.
  void Shield(int peer, const std::shared_ptr<Storage>& storage,
              const Registration* registration);

  // Peers that are gone.

  bool IsGone(int peer) const { return !gone_.empty() && gone_.contains(peer); }
  size_t gone_count() const { return gone_.size(); }
  std::vector<int> ListGone() const;

  // Returns OK, or what a wait on `peer` fails with.
  absl::Status StatusOf(int peer) const;

  // A peer that is not gone counts as kCutOff, for a rank that is leaving.
  Aftermath AftermathOf(int peer) const;

  // Lists the peers that went without a goodbye, in the order of their loss.
  std::span<const int> failed() const { return failed_; }
  bool HasFailed(int peer) const {
    return std::ranges::find(failed_, peer) != failed_.end();
  }

  // This rank's own end.

  // Returns OK until this rank starts to leave, is dropped or is evicted.
  const absl::Status& own_status() const { return own_status_; }
  void set_own_status(absl::Status status) { own_status_ = std::move(status); }

  // Ends all links at once.
  void Stop();
  bool stopped() const { return stopped_; }

 private:
  struct GonePeer {
    absl::Status status;
    Aftermath aftermath;
    std::vector<std::shared_ptr<void>> quarantine = {};
  };

  void OnFrame(int peer, std::string_view bytes) override;
  void OnWritten(int peer, uint64_t token) override;
  void OnLost(int peer, Departure departure,
              const absl::Status& cause) override;

  void On(int peer, const DismissalFrame& frame);
  void Dismiss(int peer, const DismissalFrame& frame, absl::Status status);
  void ReportDismissals();
  void MarkGone(int peer, GonePeer gone, bool has_failed);

  int rank_;
  std::vector<std::unique_ptr<Carrier>> carriers_;
  std::vector<uint8_t> routes_;
  bool asymmetric_fences_;
  Telemetry& telemetry_;
  PeerEvents& events_;
  std::string encoded_;

  absl::flat_hash_map<int, GonePeer> gone_;
  std::vector<int> failed_;
  // Living peers may still put into these, until the carriers stop.
  std::vector<std::shared_ptr<Block>> kept_registrations_;
  // These peers are dismissed, and the next Advance reports it.
  absl::btree_map<int, absl::Status> dismissed_;
  std::atomic<bool> has_pending_losses_ = false;

  absl::Status eviction_;  // It is not OK once this rank has been evicted.
  absl::Status own_status_;
  bool stopped_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_PEER_PEER_TABLE_H_
