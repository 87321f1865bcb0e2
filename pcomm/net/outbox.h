// The outbox turns frames and writes for one peer into packets and puts, in an
// order that keeps the carrier's promises.

#ifndef PCOMM_NET_OUTBOX_H_
#define PCOMM_NET_OUTBOX_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "pcomm/carrier/carrier.h"
#include "pcomm/net/endpoint.h"
#include "pcomm/net/packet.h"

namespace pcomm::internal {

// `owner` keeps the bytes alive and registered until they are sent.
struct Payload {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
  ucp_mem_h registration;
};

class Outbox {
 public:
  // `head` has the fields that all of this rank's packets share.
  Outbox(Endpoint& endpoint, const PacketHead& head, bool fence_orders_puts)
      : endpoint_(endpoint),
        head_(head),
        fence_orders_puts_(fence_orders_puts) {}

  // These have the contracts of their namesakes in Carrier.
  void Post(std::string_view frame, Urgency urgency);
  size_t CountDeferred() const { return deferred_count_; }
  void SendDeferred();
  uint64_t Flush(Safety safe);

  // An empty packet makes the connection and wakes the peer.
  void SendEmptyPacket() { SendPacket({}, {}); }

  void SendChunks(const Payload& payload, Chunk target);
  void Put(const Payload& payload, const std::shared_ptr<RemoteKey>& key,
           uint64_t address);
  // It lands after all earlier puts.
  void PutFlag(uint64_t flag, const std::shared_ptr<RemoteKey>& key,
               uint64_t address);

  void SendFin(Fin fin);

 private:
  // It takes the deferred frames along. Returns the endpoint's mark.
  uint64_t SendPacket(const Chunk& chunk, Payload payload);
  void AwaitPuts();

  Endpoint& endpoint_;
  PacketHead head_;
  bool fence_orders_puts_;
  bool puts_in_doubt_ = false;
  std::string deferred_;
  size_t deferred_count_ = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_OUTBOX_H_
