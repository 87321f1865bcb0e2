#include "pcomm/p2p/link_rings.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "pcomm/base/assertion.h"
#include "pcomm/base/fence.h"
#include "pcomm/base/options.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/frames.h"
#include "pcomm/channel/in_ring.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/channel/out_ring.h"
#include "pcomm/channel/ring_memory.h"
#include "pcomm/datatype/cursor.h"
#include "pcomm/p2p/history_protocol.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/ring/layout.h"
#include "pcomm/ring/ring.h"

namespace pcomm::internal {
namespace {

constexpr size_t kHeaderOffset =
    RingLayout::HeaderOffset(alignof(FragmentHeader));
static_assert(kHeaderOffset + sizeof(FragmentHeader) == kCacheLine);
constexpr size_t kInlineLimit = sizeof(FragmentHeader::inline_bytes);

constexpr ChannelOptions kNarrow = {.capacity = kNarrowCapacity, .depth = 64};
// Small chunks let both copies overlap; large ones save packets.
constexpr ChannelOptions kWideOnHost = {.capacity = kEagerLimit, .depth = 32};
constexpr ChannelOptions kWideOnNetwork = {.capacity = kLargestFrame,
                                           .depth = 16};
static_assert(kBufferedLimit <= kLargestCoded);

MessageType LinkType() {
  return {{"byte", 1, 1},
          {"fragment", sizeof(FragmentHeader), alignof(FragmentHeader)}};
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

absl::Status LinkWriter::OpenFor(size_t size) {
  Ring& chosen = RingFor(size);
  if (chosen.ring != nullptr || broken()) return absl::OkStatus();
  const OpenFrame request = {.purpose = Purpose::kLink, .type = LinkType()};
  PCOMM_ASSIGN_OR_RETURN(
      const RingLayout layout,
      LayoutOf(request.type, size > kNarrowCapacity
                                 ? WideFor(peers_.CarrierTo(peer_))
                                 : kNarrow));
  PCOMM_ASSIGN_OR_RETURN(RingMemory memory,
                         outbound_.Allocate(peer_, request, layout));
  PCOMM_ASSIGN_OR_RETURN(chosen.ring,
                         outbound_.Open(peer_, request, std::move(memory)));
  chosen.ring->user() = {.channel = &user_, .owner = nullptr, .is_link = true};
  chosen.ring->ExcuseLosses();
  return absl::OkStatus();
}

size_t LinkWriter::ChunkSize(size_t left) {
  if (left <= kNarrowCapacity) return left;
  if (!streams_narrowly_) streams_narrowly_ = !OpenFor(left).ok();
  const OutRing* const wide = RingFor(left).ring;
  return wide == nullptr ? kNarrowCapacity
                         : std::min({left, wide->writer().layout().capacity,
                                     kLargestCoded});
}

bool LinkWriter::HasAmpleRoom(size_t size) {
  OutRing* const ring = RingFor(size).ring;
  return ring != nullptr && ring->RunIsFree() && HasRoom(size);
}

[[gnu::always_inline]] inline void LinkWriter::SendNext(
    Ring& chosen, const FragmentHeader& header, size_t size, bool is_inline,
    Nanos start) {
  const uint64_t number = chosen.ring->SendNext(is_inline ? 0 : size);
  if (header.kind != FragmentHeader::kControl)
    chosen.ring->TraceSend(start, size);
  if ((header.kind == FragmentHeader::kMessage ||
       header.kind == FragmentHeader::kCodedMessage) &&
      MatchKey::IsUsers(header.subject)) {
    chosen.last_message = number;
  }
}

void LinkWriter::Write(const FragmentHeader& header, Cursor& source,
                       size_t size) {
  Ring& chosen = RingFor(size);
  const RingWriter& writer = chosen.ring->writer();
  PCOMM_ASSERT(HasRoom(size) && size <= writer.layout().capacity);
  const Nanos start = peers_.telemetry().StartOfSlice();
  const uint32_t index = writer.next();
  std::byte* const slot = writer.slot(index);
  const bool is_inline = size <= kInlineLimit;
  if (!is_inline) source.Pack({slot + writer.layout().payload, size});
  // The reader polls this line, so it is written last and at once.
  auto* const written = new (slot + kHeaderOffset) FragmentHeader{
      header.type, header.subject, header.tag,
      ++sequence_, header.kind,    static_cast<uint8_t>(is_inline ? size : 0)};
  if (is_inline) source.Pack({written->inline_bytes.data(), size});
  SendNext(chosen, header, size, is_inline, start);
  PrefetchForWriting(writer.slot(writer.layout().Ahead(index, 2)));
  chosen.prepared = false;
}

std::span<std::byte> LinkWriter::WideSlot() {
  PCOMM_ASSERT(HasRoom(kNarrowCapacity + 1));
  const RingWriter& writer = rings_.back().ring->writer();
  return {writer.slot(writer.next()) + writer.layout().payload,
          writer.layout().capacity};
}

void LinkWriter::SendWideSlot(const FragmentHeader& header, size_t size) {
  Ring& wide = rings_.back();
  const RingWriter& writer = wide.ring->writer();
  const Nanos start = peers_.telemetry().StartOfSlice();
  new (writer.slot(writer.next()) + kHeaderOffset) FragmentHeader{
      header.type, header.subject, header.tag, ++sequence_, header.kind};
  SendNext(wide, header, size, /*is_inline=*/false, start);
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
    return each.ring != nullptr && !each.ring->protocol().granted() &&
           !each.ring->protocol().ending();
  });
}

bool LinkWriter::LostMessages() const {
  return std::ranges::any_of(rings_, [](const Ring& each) {
    return each.ring != nullptr && !each.ring->protocol().failure().ok() &&
           each.ring->protocol().received() < each.last_message;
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
      std::cmp_less(layout.depth, kWideOnNetwork.depth) ||
      std::cmp_greater(layout.depth, kNarrow.depth)) {
    ring.Retire();
    return peers_.Reject(ring.peer(), "a link of the wrong shape");
  }
  ring.user() = {.channel = &user_, .owner = nullptr, .is_link = true};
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
    std::memcpy(&header_, slot + kHeaderOffset, sizeof header_);
    if (header_.sequence != sequence_ + 1) continue;
    if (arrival.count > reader.layout().capacity) {
      broken_ = true;
      peers_.Reject(ring->peer(), "a fragment that is larger than its slot");
      return false;
    }
    data_ =
        arrival.count > 0
            ? std::span(slot + reader.layout().payload, arrival.count)
            : std::span(header_.inline_bytes)
                  .first(std::min<size_t>(header_.inline_size, kInlineLimit));
    next_ = ring;
    return true;
  }
  found_in_a_row_ = 0;
  return false;
}

void LinkReader::Pop() {
  InRing& ring = *std::exchange(next_, nullptr);
  ++sequence_;
  ring.SkipNext();
  if (header_.kind != FragmentHeader::kControl) {
    ring.TraceReceive(peers_.telemetry().StartOfSlice(), data_.size());
  }
  const RingReader& reader = ring.reader();
  __builtin_prefetch(reader.slot(reader.next()));
  // A reader that keeps finding its fragments there is well behind, and takes
  // no line from the writer.
  constexpr uint32_t kReadAhead = 4;
  if (++found_in_a_row_ >= kReadAhead)
    __builtin_prefetch(
        reader.slot(reader.layout().Ahead(reader.next(), kReadAhead)));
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
      FragmentHeader header;
      std::memcpy(&header, slot + kHeaderOffset, sizeof header);
      if (header.kind == FragmentHeader::kControl && header.subject == transfer)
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
