#include "pcomm/engine/mail/link_rings.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "pcomm/base/fence.h"

namespace pcomm::internal {
namespace {

constexpr size_t kHeadOffset = RingLayout::HeaderOffset(alignof(ParcelHead));
static_assert(kHeadOffset + sizeof(ParcelHead) == kCacheLine);
constexpr size_t kInlineLimit = sizeof(ParcelHead::inline_bytes);

constexpr ChannelOptions kNarrow = {.capacity = 7 * kCacheLine, .depth = 64};
// Small chunks let both copies overlap; large ones save packets.
constexpr ChannelOptions kWideOnHost = {.capacity = kEagerLimit, .depth = 32};
constexpr ChannelOptions kWideOnNetwork = {.capacity = 64 << 10, .depth = 16};

MessageType LinkType() {
  return {{"byte", 1, 1}, {"parcel", sizeof(ParcelHead), alignof(ParcelHead)}};
}

const ChannelOptions& WideFor(const Carrier& carrier) {
  return carrier.shares_memory() ? kWideOnHost : kWideOnNetwork;
}

// A copy, because the peer could change the slot.
ParcelHead HeadIn(const std::byte* slot) {
  ParcelHead head;
  std::memcpy(&head, slot + kHeadOffset, sizeof head);
  return head;
}

const std::byte* NextSlotOf(const InRing& ring) {
  return ring.reader().slot(ring.reader().Next().slot);
}

}  // namespace

LinkWriter::~LinkWriter() {
  for (const auto [ring, last_message] : rings_) {
    if (ring == nullptr) continue;
    ring->End(Ending::kClosed);
    ring->user() = {};
    outbound_.Collect(*ring);
  }
}

size_t LinkWriter::largest_parcel() const {
  return WideFor(links_.CarrierTo(peer_)).capacity;
}

void LinkWriter::Open(Ring& ring, bool wide) {
  Carrier& carrier = links_.CarrierTo(peer_);
  const absl::StatusOr<OutRing*> opened =
      outbound_.Open(peer_, absl::StrCat("the link to rank ", peer_),
                     {.purpose = Purpose::kLink, .type = LinkType()},
                     *LayoutOf(LinkType(), wide ? WideFor(carrier) : kNarrow));
  if (!opened.ok()) {
    broken_ = true;
    return carrier.Disconnect(peer_, opened.status());
  }
  ring.ring = *opened;
  ring.ring->user() = {.channel = &user_, .engine = nullptr, .is_link = true};
  ring.ring->ExcuseLosses();
}

bool LinkWriter::HasRoom(size_t size) {
  const bool wide = size > kNarrow.capacity;
  Ring& ring = rings_[wide];
  if (broken_ || links_.stopped()) return false;
  if (ring.ring == nullptr) Open(ring, wide);
  for (const auto [each, last_message] : rings_) {
    if (broken_ || each == nullptr || !each->ending()) continue;
    broken_ = true;
    // Otherwise the peer is leaving, and its last parcels are still to be read.
    if (absl::IsResourceExhausted(each->failure())) {
      links_.CarrierTo(peer_).Disconnect(peer_, each->failure());
    }
  }
  return !broken_ && ring.ring->NextIsFree();
}

void LinkWriter::Write(const ParcelHead& head, Cursor& source, size_t size) {
  Ring& chosen = rings_[size > kNarrow.capacity];
  OutRing& ring = *chosen.ring;
  const RingWriter& writer = ring.writer();
  const uint32_t index = writer.next();
  std::byte* const slot = writer.slot(index);
  ring.Lend(index);
  const bool is_inline = size <= kInlineLimit;
  if (!is_inline) source.Gather({slot + writer.layout().payload, size});
  // The reader polls this line, so it is written last and at once.
  auto* const written = new (slot + kHeadOffset) ParcelHead{
      ++sequence_, head.type, head.subject,
      head.tag,    head.kind, static_cast<uint8_t>(is_inline ? size : 0)};
  if (is_inline) source.Gather({written->inline_bytes.data(), size});
  const uint64_t number = ring.Send(index, is_inline ? 0 : size);
  if (head.kind == ParcelHead::kMessage && Address::IsUsers(head.subject)) {
    chosen.last_message = number;
  }
  ring.AnswerDoorbell();
  ring.Settle();
  PrefetchForWriting(writer.slot(writer.layout().After(writer.next())));
  last_used_ = &ring;
}

Arming LinkWriter::Arm() {
  Arming arming = Arming::kArmed;
  for (const auto [ring, last_message] : rings_) {
    if (ring != nullptr) arming = ring->Arm();
  }
  return arming;
}

bool LinkWriter::PrepareNext() {
  if (last_used_ != nullptr && !last_used_->PrepareNext()) last_used_ = nullptr;
  return last_used_ != nullptr;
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
    return links_.Reject(ring.peer(), "a link of the wrong shape");
  }
  ring.user() = {.channel = &user_, .engine = nullptr, .is_link = true};
  rings_[count_++] = &ring;
  user_.Signal();
}

bool LinkReader::HasParcel() {
  if (next_ != nullptr || broken_) return !broken_;
  for (InRing* ring : rings()) {
    if (ring->reader().NextHasCome() &&
        HeadIn(NextSlotOf(*ring)).sequence == sequence_ + 1) {
      next_ = ring;
      return true;
    }
  }
  return false;
}

bool LinkReader::NextIsNote() const {
  return HeadIn(NextSlotOf(*next_)).kind == ParcelHead::kNote;
}

void LinkReader::Read(Handler handler) {
  InRing& ring = *std::exchange(next_, nullptr);
  ++sequence_;
  const std::optional<Delivery> taken = ring.TakeNext().value_or(std::nullopt);
  broken_ = !taken;
  if (broken_) return links_.Reject(ring.peer(), "a parcel that vanished");
  const RingReader& reader = ring.reader();
  __builtin_prefetch(reader.slot(reader.layout().After(taken->slot)));
  const std::byte* const slot = reader.slot(taken->slot);
  const ParcelHead head = HeadIn(slot);
  handler(head,
          taken->count > 0
              ? std::span(slot + reader.layout().payload, taken->count)
              : std::span(head.inline_bytes)
                    .first(std::min<size_t>(head.inline_size, kInlineLimit)));
  ring.Return(taken->slot, /*hurry=*/false);
  ring.AnswerDoorbell();
  ring.Settle();
}

Arming LinkReader::Arm() {
  Arming arming = Arming::kArmed;
  for (InRing* ring : rings()) arming = ring->Arm();
  return arming;
}

}  // namespace pcomm::internal
