// A link holds all that the carrier keeps for one peer.

#ifndef PCOMM_NET_UCX_LINK_H_
#define PCOMM_NET_UCX_LINK_H_

#include <cstddef>
#include <cstdint>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

#include "pcomm/carrier/carrier.h"
#include "pcomm/net/endpoint.h"
#include "pcomm/net/inbox.h"
#include "pcomm/net/ordering.h"
#include "pcomm/net/outbox.h"
#include "pcomm/net/ucx_context.h"
#include "pcomm/net/ucx_worker.h"

namespace pcomm::internal {

class UcxLink {
 public:
  // Links add themselves here, so that a poll need not visit them all.
  struct WorkLists {
    std::vector<UcxLink*> busy;    // They may have work queued or deferred.
    std::vector<UcxLink*> failed;  // Their end is yet to be reported.
  };

  // A new link is connecting: it queues all that is sent until Open.
  UcxLink(int peer, bool peer_may_put, const UcxContext& context,
          UcxWorker& worker, const Inbox& inbox, const PacketHead& head,
          WorkLists& work);

  int peer() const { return peer_; }

  // Until the link is open, this is a guess from the two ranks' devices. A link
  // may go over to chunks at any time, but never back.
  WriteMethod write_method() const { return writes_.method; }
  bool uses_puts() const { return writes_.method != WriteMethod::kChunks; }
  void UseChunks(std::string_view reason);

  // Only a card's own puts are fenced.
  bool can_get() const { return writes_.method == WriteMethod::kFencedPuts; }

  // Chooses the write method for the lanes that UCX has settled on. It is
  // called before the first put, and does nothing after that.
  void SettleWrites();

  // This has the contract of Carrier::DescribeLink.
  std::string Describe() const;

  // Returns whether every lane turns the worker's descriptor readable on
  // arrival.
  bool wakes_sleepers() const { return wakes_sleepers_; }

  // A put wakes nobody, so this sends a packet too, unless many have had no
  // answer.
  void SendHint();

  // Connects to the peer's worker, unless the link has failed.
  void Open(std::string_view address);
  bool was_opened() const { return endpoint_.was_opened(); }

  // Drops the connection, and all that is queued, at once.
  void Close();

  // Both make the link busy.
  Outbox& outbox();
  Endpoint& endpoint();

  // Sets `moved` if it did anything. Once it returns false, the caller takes
  // the link off the busy list.
  bool Pump(bool& moved);

  // This has the contract of RemoteMemory::Hasten.
  void Hasten();

  // Returns once the operation with that mark has ended, or the link is closed.
  void Outwait(uint64_t mark);

  void SayGoodbye();
  bool goodbye_is_flushed() const {
    return !cause_.ok() || endpoint_.ended() >= goodbye_mark_;
  }

  void NoteFirstPacket() { departure_ = Departure::kFailed; }
  bool has_been_heard() const { return departure_ != Departure::kUnknown; }
  void NoteFin(Fin fin);
  void MarkFailed(absl::Status cause);

  // Returns whether a shortage on this rank could have kept the link from being
  // made: packets have not yet gone both ways, and no other cause is known.
  bool MayLackResources() const;
  // Fails the link with `shortage`, in place of any cause that blames the peer.
  void BlameShortage(absl::Status shortage);

  Departure departure() const { return departure_; }
  const absl::Status& cause() const { return cause_; }

 private:
  void ChooseWritesFor(std::span<const Lane> lanes);

  int peer_;
  const UcxContext& context_;
  UcxWorker& worker_;
  const Inbox& inbox_;
  WorkLists& work_;
  WriteChoice writes_;
  bool writes_are_settled_ = false;
  bool wakes_sleepers_ = true;
  int unanswered_hints_ = 0;
  uint64_t packets_at_last_hint_ = 0;
  bool busy_ = false;
  bool has_fin_ = false;
  bool closed_ = false;
  Departure departure_ = Departure::kUnknown;
  absl::Status cause_;
  uint64_t goodbye_mark_ = 0;
  Endpoint endpoint_;
  Outbox outbox_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_UCX_LINK_H_
