// A link holds all that the carrier keeps for one peer.

#ifndef PCOMM_NET_UCX_LINK_H_
#define PCOMM_NET_UCX_LINK_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/net/endpoint.h"
#include "pcomm/net/outbox.h"
#include "pcomm/net/ucx_context.h"
#include "pcomm/net/ucx_worker.h"

namespace pcomm::internal {

// These return keys for a peer's Attach: to a registration in the Inbox, and to
// a block.
std::string ChunkedKey(uint64_t registration);
absl::StatusOr<std::string> PutKey(const Slice& slice);

class UcxLink {
 public:
  // Links add themselves here, so that a poll need not visit them all.
  struct WorkLists {
    std::vector<UcxLink*> busy;    // They may have work queued or deferred.
    std::vector<UcxLink*> failed;  // Their end is yet to be reported.
  };

  // A new link is connecting: it queues all that is sent until Open.
  UcxLink(int peer, bool uses_puts, const UcxContext& context,
          UcxWorker& worker, const PacketHead& head, WorkLists& work);

  int peer() const { return peer_; }
  bool uses_puts() const { return uses_puts_; }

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

  // The result must not write once the link is destroyed.
  absl::StatusOr<std::unique_ptr<RemoteMemory>> Attach(std::string_view key,
                                                       size_t size);

  void SayGoodbye();
  bool goodbye_is_flushed() const {
    return !cause_.ok() || endpoint_.ended() >= goodbye_mark_;
  }

  void NoteFirstPacket() { departure_ = Departure::kFailed; }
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
  int peer_;
  bool uses_puts_;
  UcxWorker& worker_;
  WorkLists& work_;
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
