#include "pcomm/net/inbox.h"

#include <algorithm>
#include <atomic>

#include "pcomm/base/wire.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {
namespace {

// No transport reorders nearly this much.
constexpr size_t kMaxEarlyBytes = 256 << 20;
constexpr size_t kEarlyPacketOverhead = 256;

bool Fits(uint64_t offset, size_t size, std::span<std::byte> bytes) {
  return offset <= bytes.size() && size <= bytes.size() - offset;
}

}  // namespace

uint64_t Inbox::Register(int peer, std::span<std::byte> bytes, uint64_t token) {
  targets_[++last_registration_] = {peer, bytes, token};
  return last_registration_;
}

uint64_t Inbox::CountPackets(int peer) const {
  const auto found = sources_.find(peer);
  return found == sources_.end() ? 0 : found->second.next_sequence;
}

void Inbox::Mute(int peer) {
  Source& source = sources_[peer];
  source.ended = source.muted = true;
  source.early.clear();
}

void Inbox::Take(std::string_view header, std::span<const std::byte> data) {
  WireReader reader(header);
  PacketHead head;
  if (!reader.Read(head) || head.job_secret != job_secret_ || head.rank < 0 ||
      head.rank >= job_size_) {
    return;
  }
  const auto [entry, is_new] = sources_.try_emplace(head.rank);
  Source& source = entry->second;
  if (source.ended) return;
  if (is_new) news_.push_back({News::kFirstContact, head.rank, 0});
  if (head.sequence != source.next_sequence) {
    source.early_bytes += kEarlyPacketOverhead + header.size() + data.size();
    if (head.sequence < source.next_sequence ||
        source.early_bytes > kMaxEarlyBytes ||
        source.early.contains(head.sequence)) {
      return Refuse(source, head.rank, "packets out of sequence");
    }
    source.early[head.sequence] = {
        head, std::string(reader.rest()), {data.begin(), data.end()}};
    return;
  }
  Open(source, head, reader.rest(), data);
  while (!source.ended && !source.early.empty() &&
         source.early.begin()->first == source.next_sequence) {
    const EarlyPacket packet = std::move(source.early.begin()->second);
    source.early.erase(source.early.begin());
    source.early_bytes -= std::min(
        source.early_bytes, kEarlyPacketOverhead + sizeof(PacketHead) +
                                packet.frames.size() + packet.data.size());
    Open(source, packet.head, packet.frames, packet.data);
  }
}

void Inbox::Open(Source& source, const PacketHead& head,
                 std::string_view frames, std::span<const std::byte> data) {
  ++source.next_sequence;
  if (head.chunk.registration == 0 && frames.empty()) {
    // Any object may be read as chars.
    frames = {reinterpret_cast<const char*>(data.data()), data.size()};
  }
  for (WireReader reader(frames); !reader.rest().empty();) {
    std::string_view frame;
    if (!reader.Read(frame)) {
      return Refuse(source, head.rank, "a malformed packet");
    }
    AddText(News::kFrame, head.rank, frame);
  }
  if (!Land(head, data)) {
    return Refuse(source, head.rank, "a write out of bounds");
  }
  if (head.fin != Fin::kNone) {
    source.ended = true;
    news_.push_back({News::kFin, head.rank, static_cast<uint64_t>(head.fin)});
  }
}

bool Inbox::Land(const PacketHead& head, std::span<const std::byte> data) {
  const Chunk& chunk = head.chunk;
  const auto found = targets_.find(chunk.registration);
  // A write may cross the withdrawal of its target.
  if (found == targets_.end()) return chunk.registration <= last_registration_;
  const Target& target = found->second;
  if (target.peer != head.rank ||
      !Fits(chunk.offset, data.size(), target.bytes) ||
      (chunk.flag != 0 && (chunk.flag_offset % kWord != 0 ||
                           !Fits(chunk.flag_offset, kWord, target.bytes)))) {
    return false;
  }
  std::copy_n(data.data(), data.size(), target.bytes.data() + chunk.offset);
  if (chunk.flag != 0) {
    SharedWord(&target.bytes[chunk.flag_offset])
        .store(chunk.flag, std::memory_order_release);
    news_.push_back({News::kWritten, head.rank, target.token});
  }
  return true;
}

void Inbox::AddText(News::Kind kind, int peer, std::string_view text) {
  news_.push_back({kind, peer, text.size()});
  text_.append(text);
}

void Inbox::Refuse(Source& source, int peer, std::string_view violation) {
  source.ended = true;
  source.early.clear();
  AddText(News::kViolation, peer, violation);
}

void Inbox::Report(Listener& listener) {
  // The listener may send, and UCX may deliver more meanwhile.
  while (has_news()) {
    reported_news_.clear();
    reported_text_.clear();
    std::swap(news_, reported_news_);
    std::swap(text_, reported_text_);
    std::string_view rest = reported_text_;
    for (const auto& [kind, peer, value] : reported_news_) {
      const bool has_text = kind == News::kFrame || kind == News::kViolation;
      const std::string_view text = rest.substr(0, has_text ? value : 0);
      rest.remove_prefix(text.size());
      if (sources_.at(peer).muted) continue;
      switch (kind) {
        case News::kFirstContact:
          listener.OnFirstContact(peer);
          break;
        case News::kWritten:
          listener.OnWritten(peer, value);
          break;
        case News::kFrame:
          listener.OnFrame(peer, text);
          break;
        case News::kFin:
          listener.OnFin(peer, static_cast<Fin>(value));
          break;
        case News::kViolation:
          listener.OnViolation(peer, text);
          break;
      }
    }
  }
}

}  // namespace pcomm::internal
