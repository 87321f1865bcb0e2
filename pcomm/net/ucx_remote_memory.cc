#include "pcomm/net/ucx_remote_memory.h"

#include <chrono>
#include <utility>

#include "pcomm/base/assertion.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"
#include "pcomm/net/outbox.h"
#include "pcomm/net/ucx_segment.h"

namespace pcomm::internal {
namespace {

// Every wait lasts longer than this before it sleeps, so a reader that may be
// asleep gets a hint, and one in a steady stream never does.
constexpr auto kQuietBeforeHint = std::chrono::microseconds(500);

constexpr std::string_view kNoLockedMemory =
    "`ulimit -l` left no room to register a buffer";

// Every block that reaches a carrier is from its own pool.
UcxSegment& SegmentOf(const Block& block) {
  return static_cast<UcxSegment&>(block.segment());
}

class UcxRemoteMemory final : public RemoteMemory {
 public:
  UcxRemoteMemory(UcxLink& link, uint64_t registration,
                  std::shared_ptr<RemoteKey> key, uint64_t address)
      : link_(link),
        registration_(registration),
        key_(std::move(key)),
        address_(address) {}

  void Write(const std::shared_ptr<Block>& source,
             const Publication& change) override {
    const Payload payload = PayloadOf({source, change.offset, change.size});
    if (!link_.uses_puts()) {
      return link_.outbox().SendChunks(
          payload,
          {registration_, change.offset, change.flag_offset, change.flag});
    }
    link_.outbox().PutWithFlag(link_.write_method(), payload, key_,
                               address_ + change.offset, change.flag,
                               address_ + change.flag_offset);
    const auto now = std::chrono::steady_clock::now();
    if (now - std::exchange(last_put_, now) > kQuietBeforeHint) {
      link_.SendHint();
    }
  }

  void Put(const Slice& source, size_t offset) override {
    const Payload payload = PayloadOf(source);
    if (link_.uses_puts()) {
      link_.outbox().Put(payload, key_, address_ + offset);
    } else {
      link_.outbox().SendChunks(payload, {registration_, offset});
    }
  }

  uint64_t Get(const Slice& target, size_t offset) override {
    PCOMM_ASSERT(key_ != nullptr);
    return last_get_ = link_.endpoint().Start(
               {.kind = Transmission::kGet,
                .bytes = target.bytes(),
                .registration = SegmentOf(*target.block).Register(),
                .owner = target.block,
                .key = key_,
                .address = address_ + offset});
  }

  void StopGetting() override { link_.Outwait(last_get_); }

  void Hasten() override { link_.Hasten(); }

 private:
  // A put could pass a chunk, so one write in chunks commits the link to them.
  Payload PayloadOf(const Slice& source) {
    ucp_mem_h registration = SegmentOf(*source.block).Register();
    if (registration == nullptr) link_.UseChunks(kNoLockedMemory);
    return {source.bytes(), source.block, registration};
  }

  UcxLink& link_;
  uint64_t registration_;
  std::shared_ptr<RemoteKey> key_;  // It is set if the link uses puts.
  uint64_t address_;
  uint64_t last_get_ = 0;
  std::chrono::steady_clock::time_point last_put_;
};

}  // namespace

std::optional<PutTarget> OfferPuts(UcxLink& link, const Slice& slice) {
  if (!link.uses_puts()) return std::nullopt;
  UcxSegment& segment = SegmentOf(*slice.block);
  if (segment.Register() != nullptr) {
    if (absl::StatusOr<std::string> key = segment.PackKey(); key.ok()) {
      // UCX names remote memory by its address.
      return PutTarget{slice.block->segment_id(), *std::move(key),
                       reinterpret_cast<uintptr_t>(slice.bytes().data()),
                       slice.size};
    }
  }
  link.UseChunks(kNoLockedMemory);
  return std::nullopt;
}

absl::StatusOr<std::unique_ptr<RemoteMemory>> AttachRemoteMemory(
    UcxLink& link, std::string_view key_bytes, size_t size) {
  const std::optional<UcxKey> key = FromWire<UcxKey>(key_bytes);
  if (!key || key->registration == 0) {
    return absl::DataLossError("its key is malformed");
  }
  link.SettleWrites();
  const PutTarget& puts = key->puts;
  if (puts.packed_key.empty()) link.UseChunks("the peer takes no puts");
  std::shared_ptr<RemoteKey> remote_key;
  if (link.uses_puts()) {
    if (puts.size < size) {
      return absl::DataLossError("its key is for too little memory");
    }
    PCOMM_ASSIGN_OR_RETURN(
        remote_key, link.endpoint().Unpack(puts.segment, puts.packed_key));
  }
  return std::make_unique<UcxRemoteMemory>(link, key->registration,
                                           std::move(remote_key), puts.address);
}

}  // namespace pcomm::internal
