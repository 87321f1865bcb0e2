#include "pcomm/p2p/link_rings.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "pcomm/base/fence.h"

namespace pcomm::internal {
namespace {

constexpr size_t kHeadOffset =
    RingLayout::HeaderOffset(alignof(FragmentHeader));
static_assert(kHeadOffset + sizeof(FragmentHeader) == kCacheLine);
constexpr size_t kInlineLimit = sizeof(FragmentHeader::inline_bytes);

constexpr ChannelOptions kNarrow = {.capacity = kNarrowCapacity, .depth = 64};
// Small chunks let both copies overlap; large ones save packets.
constexpr ChannelOptions kWideOnHost = {.capacity = kEagerLimit, .depth = 32};
constexpr ChannelOptions kWideOnNetwork = {.capacity = 64 << 10, .depth = 16};

MessageType LinkType() {
  return {{"byte", 1, 1},
          {"parcel", sizeof(FragmentHeader), alignof(FragmentHeader)}};
}

const ChannelOptions& WideFor(const Carrier& carrier) {
  return carrier.shares_memory() ? kWideOnHost : kWideOnNetwork;
}

}  // namespace

LinkWriter::~LinkWriter() {
  for (const auto [ring, last_message, prepared] : rings_) {
    if (ring == nullptr) continue;
    ring->End(Ending::kClosed);
    ring->user() = {};
    outbound_.Collect(*ring);
  }
}

size_t LinkWriter::largest_fragment() const {
  return WideFor(peers_.CarrierTo(peer_)).capacity;
}

void LinkWriter::Open(Ring& ring, bool wide) {
  Carrier& carrier = peers_.CarrierTo(peer_);
  const absl::StatusOr<OutRing*> opened =
      outbound_.Open(peer_, {.purpose = Purpose::kLink, .type = LinkType()},
                     *LayoutOf(LinkType(), wide ? WideFor(carrier) : kNarrow));
  if (!opened.ok()) {
    broken_ = true;
    return carrier.Disconnect(peer_, opened.status());
  }
  ring.ring = *opened;
  ring.ring->user() = {.channel = &user_, .engine = nullptr, .is_link = true};
  ring.ring->ExcuseLosses();
}

bool LinkWriter::HasRoomSlowly(size_t size) {
  const bool wide = size > kNarrow.capacity;
  Ring& ring = rings_[wide];
  if (broken_ || peers_.stopped()) return false;
  if (ring.ring == nullptr) Open(ring, wide);
  for (const auto [each, last_message, prepared] : rings_) {
    if (broken_ || each == nullptr || !each->ending()) continue;
    broken_ = true;
    // Otherwise the peer is leaving, and its last fragments are still to be
    // read.
    if (absl::IsResourceExhausted(each->failure())) {
      peers_.CarrierTo(peer_).Disconnect(peer_, each->failure());
    }
  }
  return !broken_ && ring.ring->NextIsFree();
}

bool LinkWriter::HasAmpleRoom(size_t size) {
  OutRing* const ring = rings_[size > kNarrow.capacity].ring;
  return ring != nullptr && ring->RunIsFree() && HasRoom(size);
}

void LinkWriter::Write(const FragmentHeader& head, Cursor& source,
                       size_t size) {
  Ring& chosen = rings_[size > kNarrow.capacity];
  OutRing& ring = *chosen.ring;
  const RingWriter& writer = ring.writer();
  const Nanos start = peers_.telemetry().StartOfSlice();
  const uint32_t index = writer.next();
  std::byte* const slot = writer.slot(index);
  const bool is_inline = size <= kInlineLimit;
  if (!is_inline) source.Gather({slot + writer.layout().payload, size});
  // The reader polls this line, so it is written last and at once.
  auto* const written = new (slot + kHeadOffset) FragmentHeader{
      ++sequence_, head.type, head.subject,
      head.tag,    head.kind, static_cast<uint8_t>(is_inline ? size : 0)};
  if (is_inline) source.Gather({written->inline_bytes.data(), size});
  const uint64_t number = ring.SendNext(is_inline ? 0 : size);
  if (head.kind != FragmentHeader::kControl) ring.TraceSend(start, size);
  if (head.kind == FragmentHeader::kMessage &&
      MatchKey::IsUsers(head.subject)) {
    chosen.last_message = number;
  }
  PrefetchForWriting(writer.slot(writer.layout().Ahead(index, 2)));
  chosen.prepared = false;
}

Arming LinkWriter::Arm() {
  Arming arming = Arming::kArmed;
  for (const auto [ring, last_message, prepared] : rings_) {
    if (ring != nullptr) arming = ring->Arm();
  }
  return arming;
}

bool LinkWriter::PrepareNext() {
  for (Ring& each : rings_) {
    if (each.prepared) continue;
    each.prepared = !each.ring->PrepareNext();
    return true;
  }
  return false;
}

bool LinkWriter::AwaitsGrant() const {
  return std::ranges::any_of(rings_, [](const Ring& each) {
    return each.ring != nullptr && !each.ring->granted() &&
           !each.ring->ending();
  });
}

bool LinkWriter::LostMessages() const {
  return std::ranges::any_of(rings_, [](const Ring& each) {
    return each.ring != nullptr && !each.ring->failure().ok() &&
           !each.ring->WasReceived(each.last_message);
  });
}

LinkReader::~LinkReader() {
  for (InRing* ring : rings()) {
    ring->Stop(Ending::kClosed);
    ring->user() = {};
    inbound_.Collect(*ring);
  }
}

void LinkReader::Add(InRing& ring) {
  const RingLayout& layout = ring.reader().layout();
  if (count_ == rings_.size() || ring.type() != LinkType() ||
      layout.capacity > kWideOnNetwork.capacity ||
      std::cmp_greater(layout.depth, kNarrow.depth)) {
    ring.Retire();
    return peers_.Reject(ring.peer(), "a link of the wrong shape");
  }
  ring.user() = {.channel = &user_, .engine = nullptr, .is_link = true};
  rings_[count_++] = &ring;
  user_.Signal();
}

bool LinkReader::HasFragment() {
  if (next_ != nullptr || broken_) return !broken_;
  for (InRing* ring : rings()) {
    const RingReader& reader = ring->reader();
    if (!reader.NextHasCome()) continue;
    const Arrival arrival = reader.Next();
    const std::byte* const slot = reader.slot(arrival.slot);
    std::memcpy(&head_, slot + kHeadOffset, sizeof head_);
    if (head_.sequence != sequence_ + 1) continue;
    if (arrival.count > reader.layout().capacity) {
      broken_ = true;
      peers_.Reject(ring->peer(), "a parcel that is larger than its slot");
      return false;
    }
    data_ = arrival.count > 0
                ? std::span(slot + reader.layout().payload, arrival.count)
                : std::span(head_.inline_bytes)
                      .first(std::min<size_t>(head_.inline_size, kInlineLimit));
    next_ = ring;
    return true;
  }
  return false;
}

void LinkReader::Pop() {
  InRing& ring = *std::exchange(next_, nullptr);
  ++sequence_;
  ring.SkipNext();
  if (head_.kind != FragmentHeader::kControl) {
    ring.TraceReceive(peers_.telemetry().StartOfSlice(), data_.size());
  }
  const RingReader& reader = ring.reader();
  __builtin_prefetch(reader.slot(reader.next()));
}

bool LinkReader::HasWithdrawalOf(uint64_t transfer) const {
  for (const InRing* ring : rings()) {
    const RingReader& reader = ring->reader();
    for (uint32_t ahead = 0; ahead < reader.layout().depth; ++ahead) {
      std::byte* const slot =
          reader.slot(reader.layout().Ahead(reader.next(), ahead));
      if (SharedWord(slot).load(std::memory_order_acquire) !=
          reader.sequence() + 1 + ahead)
        break;
      FragmentHeader head;
      std::memcpy(&head, slot + kHeadOffset, sizeof head);
      if (head.kind == FragmentHeader::kControl && head.subject == transfer)
        return true;
    }
  }
  return false;
}

Arming LinkReader::Arm() {
  Arming arming = Arming::kArmed;
  for (InRing* ring : rings()) arming = ring->Arm();
  return arming;
}

}  // namespace pcomm::internal
