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
#include "pcomm/net/ordering.h"
#include "pcomm/net/packet.h"

namespace pcomm::internal {

// `owner` keeps the bytes alive and registered until they are sent.
struct Payload {
  Payload Part(size_t offset, size_t size) const {
    return {bytes.subspan(offset, size), owner, registration};
  }

  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
  ucp_mem_h registration;
};

class Outbox {
 public:
  // `head` has the fields that all of this rank's packets share.
  Outbox(Endpoint& endpoint, const PacketHead& head, size_t max_header_size)
      : endpoint_(endpoint), head_(head), max_header_size_(max_header_size) {}

  // These have the contracts of their namesakes in Carrier.
  void Post(std::string_view frame, Urgency urgency);
  size_t CountDeferred() const { return deferred_count_; }
  void SendDeferred();
  uint64_t Flush(Safety safe);

  // An empty packet makes the connection and wakes the peer.
  void SendEmptyPacket() { SendPacket({}, {}); }

  // They land after all earlier puts.
  void SendChunks(const Payload& payload, Chunk target);
  void Put(const Payload& payload, const std::shared_ptr<RemoteKey>& key,
           uint64_t address);
  // Puts `payload`, and then a flag that lands after all earlier puts.
  void PutWithFlag(WriteMethod method, const Payload& payload,
                   const std::shared_ptr<RemoteKey>& key, uint64_t address,
                   uint64_t flag, uint64_t flag_address);

  void SendFin(Fin fin);

 private:
  // It takes the deferred frames along. Returns the endpoint's mark.
  uint64_t SendPacket(const Chunk& chunk, Payload payload);
  bool DeferredFitInHeader() const {
    return sizeof head_ + deferred_.size() <= max_header_size_;
  }
  void AwaitPuts();

  Endpoint& endpoint_;
  PacketHead head_;
  size_t max_header_size_;
  bool puts_in_doubt_ = false;
  std::string deferred_;
  size_t deferred_count_ = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_OUTBOX_H_
