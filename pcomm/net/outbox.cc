#include "pcomm/net/outbox.h"

#include <algorithm>
#include <utility>

#include "pcomm/base/wire.h"

namespace pcomm::internal {

static_assert(sizeof(uint32_t) + kMaxFrameSize <= kMaxFramesSize);

void Outbox::Post(std::string_view frame, Urgency urgency) {
  if (deferred_.size() + sizeof(uint32_t) + frame.size() > kMaxFramesSize) {
    SendDeferred();
  }
  if (urgency == Urgency::kAfterWrites) AwaitPuts();
  WireWriter(deferred_).Write(frame);
  ++deferred_count_;
  if (urgency != Urgency::kDeferred) SendDeferred();
}

void Outbox::SendDeferred() {
  if (deferred_count_ > 0) SendPacket({}, {});
}

uint64_t Outbox::Flush(Safety safe) {
  SendDeferred();
  // A flush over tcp waits for the peer to be in a call. It is enough that UCX
  // takes one more packet, which it does once the kernel has all before it,
  // puts included.
  if (safe == Safety::kOnItsWay && endpoint_.over_tcp()) {
    return SendPacket({}, {});
  }
  if (safe == Safety::kOnItsWay && !endpoint_.was_opened()) {
    SendPacket({}, {});
    return endpoint_.Start({.kind = Transmission::kFlushUnlessTcp});
  }
  return endpoint_.Start({.kind = Transmission::kFlush});
}

void Outbox::SendChunks(const Payload& payload, Chunk target) {
  const uint64_t flag = target.flag;
  std::span<const std::byte> rest = payload.bytes;
  do {
    // A short tail would cost a packet of its own.
    const size_t size =
        rest.size() <= kChunkSize + kChunkSize / 2 ? rest.size() : kChunkSize;
    target.flag = size == rest.size() ? flag : 0;
    SendPacket(target, {rest.first(size), payload.owner, payload.registration});
    target.offset += size;
    rest = rest.subspan(size);
  } while (!rest.empty());
}

void Outbox::Put(const Payload& payload, const std::shared_ptr<RemoteKey>& key,
                 uint64_t address) {
  puts_in_doubt_ = true;
  endpoint_.Start({.kind = Transmission::kPut,
                   .bytes = payload.bytes,
                   .registration = payload.registration,
                   .owner = payload.owner,
                   .key = key,
                   .address = address});
}

void Outbox::PutFlag(uint64_t flag, const std::shared_ptr<RemoteKey>& key,
                     uint64_t address) {
  if (!fence_orders_puts_) AwaitPuts();
  puts_in_doubt_ = true;
  endpoint_.Start({.kind = Transmission::kFlag,
                   .key = key,
                   .address = address,
                   .word = flag});
}

void Outbox::SendFin(Fin fin) {
  if (fin == Fin::kLeft) AwaitPuts();
  head_.fin = fin;
  SendPacket({}, {});
}

void Outbox::AwaitPuts() {
  if (std::exchange(puts_in_doubt_, false)) {
    endpoint_.Start({.kind = Transmission::kBarrier});
  }
}

uint64_t Outbox::SendPacket(const Chunk& chunk, Payload payload) {
  Transmission packet = {.kind = Transmission::kMessage,
                         .bytes = payload.bytes,
                         .registration = payload.registration,
                         .owner = std::move(payload.owner)};
  head_.chunk = chunk;
  packet.header.reserve(sizeof head_ + deferred_.size());
  WireWriter(packet.header).Write(head_);
  packet.header.append(deferred_);
  ++head_.sequence;
  deferred_.clear();
  deferred_count_ = 0;
  return endpoint_.Start(std::move(packet));
}

}  // namespace pcomm::internal
