#include "pcomm/net/ucx_link.h"

#include <chrono>
#include <optional>
#include <utility>
#include <variant>

#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"
#include "pcomm/net/ucx_segment.h"

namespace pcomm::internal {
namespace {

// Every wait lasts longer than this before it sleeps, so a reader that may be
// asleep always gets a hint, and one in a steady stream never does.
constexpr auto kQuietBeforeHint = std::chrono::microseconds(500);

constexpr int kMostRoundsToHasten = 256;

struct ChunkedTarget {
  uint64_t registration;
  static auto Fields(auto& s) { return std::tie(s.registration); }
};
struct PutTarget {
  uint64_t segment;
  std::string_view packed_key;
  uint64_t address;
  uint64_t size;
  static auto Fields(auto& s) {
    return std::tie(s.segment, s.packed_key, s.address, s.size);
  }
};
using Key = std::variant<ChunkedTarget, PutTarget>;

// Every block that reaches a carrier is from its own pool.
UcxSegment& SegmentOf(const Block& block) {
  return static_cast<UcxSegment&>(block.segment());
}

Payload PayloadOf(const Slice& source) {
  // Without a registration, UCX copies the bytes or reports its own failure.
  return {source.bytes(), source.block,
          SegmentOf(*source.block).Register().value_or(nullptr)};
}

class ChunkedRemoteMemory final : public RemoteMemory {
 public:
  ChunkedRemoteMemory(UcxLink& link, uint64_t registration)
      : link_(link), registration_(registration) {}

  void Write(const std::shared_ptr<Block>& source,
             const Publication& change) override {
    link_.outbox().SendChunks(
        PayloadOf({source, change.offset, change.size}),
        {registration_, change.offset, change.flag_offset, change.flag});
  }
  void Put(const Slice& source, size_t offset) override {
    link_.outbox().SendChunks(PayloadOf(source), {registration_, offset});
  }
  void Hasten() override { link_.Hasten(); }

 private:
  UcxLink& link_;
  uint64_t registration_;
};

class PutRemoteMemory final : public RemoteMemory {
 public:
  PutRemoteMemory(UcxLink& link, std::shared_ptr<RemoteKey> key,
                  uint64_t address)
      : link_(link), key_(std::move(key)), address_(address) {}

  void Write(const std::shared_ptr<Block>& source,
             const Publication& change) override {
    Outbox& outbox = link_.outbox();
    Put({source, change.offset, change.size}, change.offset);
    outbox.PutFlag(change.flag, key_, address_ + change.flag_offset);
    const auto now = std::chrono::steady_clock::now();
    if (now - std::exchange(last_write_, now) > kQuietBeforeHint) {
      outbox.SendEmptyPacket();
    }
  }
  void Put(const Slice& source, size_t offset) override {
    link_.outbox().Put(PayloadOf(source), key_, address_ + offset);
  }
  void Hasten() override { link_.Hasten(); }

 private:
  UcxLink& link_;
  std::shared_ptr<RemoteKey> key_;
  uint64_t address_;
  std::chrono::steady_clock::time_point last_write_;
};

}  // namespace

std::string ChunkedKey(uint64_t registration) {
  return ToWire(Key(ChunkedTarget{registration}));
}

absl::StatusOr<std::string> PutKey(const Slice& slice) {
  const Block& block = *slice.block;
  PCOMM_ASSIGN_OR_RETURN(const std::string packed, SegmentOf(block).PackKey());
  // UCX names remote memory by its address.
  return ToWire(Key(PutTarget{block.segment_id(), packed,
                              reinterpret_cast<uintptr_t>(slice.bytes().data()),
                              slice.size}));
}

UcxLink::UcxLink(int peer, bool uses_puts, const UcxContext& context,
                 UcxWorker& worker, const PacketHead& head, WorkLists& work)
    : peer_(peer),
      uses_puts_(uses_puts),
      worker_(worker),
      work_(work),
      endpoint_(context.ucx(), worker.get(),
                [this](absl::Status cause) { MarkFailed(std::move(cause)); }),
      outbox_(endpoint_, head, UcxContext::FenceOrdersPuts()) {
  // The peer then links back, and so will say goodbye.
  outbox().SendEmptyPacket();
}

void UcxLink::Open(std::string_view address) {
  if (cause_.ok()) endpoint().Open(address);
}

void UcxLink::Close() {
  closed_ = true;
  endpoint().Close();
}

Endpoint& UcxLink::endpoint() {
  if (!std::exchange(busy_, true)) work_.busy.push_back(this);
  return endpoint_;
}

Outbox& UcxLink::outbox() {
  endpoint();
  return outbox_;
}

void UcxLink::Hasten() {
  // Other peers' traffic counts as progress too, and need never end.
  for (int round = 0; round < kMostRoundsToHasten && was_opened() &&
                      !endpoint_.idle() && worker_.Progress();
       ++round) {
    endpoint_.Pump();
  }
}

bool UcxLink::Pump(bool& moved) {
  moved |= endpoint_.Pump();
  return busy_ =
             (was_opened() && !endpoint_.idle()) || outbox_.CountDeferred() > 0;
}

absl::StatusOr<std::unique_ptr<RemoteMemory>> UcxLink::Attach(
    std::string_view key_bytes, size_t size) {
  const std::optional<Key> key = FromWire<Key>(key_bytes);
  if (!key) return absl::DataLossError("its key is malformed");
  if (const auto* chunked = std::get_if<ChunkedTarget>(&*key)) {
    return std::make_unique<ChunkedRemoteMemory>(*this, chunked->registration);
  }
  const auto& target = std::get<PutTarget>(*key);
  if (target.size < size || target.packed_key.empty()) {
    return absl::DataLossError("its key is for too little memory");
  }
  PCOMM_ASSIGN_OR_RETURN(std::shared_ptr<RemoteKey> remote,
                         endpoint_.Unpack(target.segment, target.packed_key));
  return std::make_unique<PutRemoteMemory>(*this, std::move(remote),
                                           target.address);
}

void UcxLink::SayGoodbye() {
  outbox().SendFin(Fin::kLeft);
  goodbye_mark_ = outbox().Flush(Safety::kDelivered);
}

void UcxLink::NoteFin(Fin fin) {
  has_fin_ = true;
  if (fin == Fin::kLeft) departure_ = Departure::kLeft;
  MarkFailed(absl::UnavailableError("its Job was dropped"));
}

void UcxLink::MarkFailed(absl::Status cause) {
  if (!cause_.ok()) return;
  cause_ = std::move(cause);
  work_.failed.push_back(this);
}

bool UcxLink::MayLackResources() const {
  const bool established =
      departure_ != Departure::kUnknown && endpoint_.ended() > 0;
  return !established && !has_fin_ && !closed_ &&
         (cause_.ok() || absl::IsUnavailable(cause_));
}

void UcxLink::BlameShortage(absl::Status shortage) {
  MarkFailed(shortage);
  cause_ = std::move(shortage);
}

}  // namespace pcomm::internal
