#include "pcomm/net/outbox.h"

#include <algorithm>
#include <utility>

#include "pcomm/base/assertion.h"
#include "pcomm/base/wire.h"
#include "pcomm/net/ucx_settings.h"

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
  AwaitPuts();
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

void Outbox::PutWithFlag(WriteMethod method, const Payload& payload,
                         const std::shared_ptr<RemoteKey>& key,
                         uint64_t address, uint64_t flag,
                         uint64_t flag_address) {
  const bool fenced = method == WriteMethod::kFencedPuts;
  const size_t size = payload.bytes.size();
  // UCX would end an empty put without posting it.
  PCOMM_ASSERT(size > 0);
  if (fenced && size >= kZeroCopyThreshold) {
    const size_t body = size - sizeof flag;
    Put(payload.Part(0, body), key, address);
    Put(payload.Part(body, size - body), key, address + body);
  } else {
    Put(payload, key, address);
  }
  if (method == WriteMethod::kFlushedPuts) AwaitPuts();
  puts_in_doubt_ = true;
  endpoint_.Start(
      {.kind = fenced ? Transmission::kFencedFlag : Transmission::kFlag,
       .key = key,
       .address = flag_address,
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
  if (!deferred_.empty() && !DeferredFitInHeader()) {
    const auto frames =
        std::make_shared<std::string>(std::exchange(deferred_, {}));
    SendPacket({}, {std::as_bytes(std::span(*frames)), frames, nullptr});
  }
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
