#include "pcomm/p2p/link.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/functional/overload.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/fence.h"
#include "pcomm/base/wire.h"
#include "pcomm/p2p/history_protocol.h"
#include "pcomm/p2p/link_compression.h"
#include "pcomm/p2p/link_rings.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/p2p/tag_matcher.h"
#include "pcomm/p2p/tree_forwarder.h"
#include "pcomm/peer/group_frames.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/progress.h"
#include "pcomm/progress/services.h"
#include "pcomm/telemetry/traffic_counters.h"

namespace pcomm::internal {

Served Link::Serve() {
  if (leaves_fragments_ || !reader_.HasFragment()) return queue_.Serve();
  if (AwaitsPoll()) return Served::kNothing;
  const uint64_t copied = shared_.counts.direct;
  // A window of receives is filled in one step.
  constexpr int kMostMessagesPerStep = 64;
  for (int read = 1;
       ReadOne() && read < kMostMessagesPerStep &&
       shared_.matcher.has_posted() && reader_.HasFragment() && !AwaitsPoll();
       ++read) {
  }
  if (!queue_.idle()) queue_.Serve();
  // A control message may have set off a direct copy.
  return shared_.counts.direct - copied > kLongStepBytes / 8
             ? Served::kLongStep
             : Served::kShortStep;
}

bool Link::AwaitsPoll() const {
  return reader_.header().kind == FragmentHeader::kControl &&
         carrier_.shares_memory() && carrier_.NeedsPoll();
}

[[gnu::flatten]] bool Link::ReadOne() {
  bool is_matched = false;
  const FragmentHeader& header = reader_.header();
  const std::span<const std::byte> data = reader_.data();
  if (header.kind == FragmentHeader::kMessage) {
    CountMessage(traffic_.received(), data.size());
    is_matched = shared_.matcher.OnMessage(peer_, account_, header, data);
  } else if (header.kind == FragmentHeader::kChunk) {
    shared_.rendezvous.OnChunk(peer_, header.subject, data, data.size());
  } else if (header.kind == FragmentHeader::kPut) {
    queue_.OnPut(header.subject, header.tag, data);
  } else if (header.kind == FragmentHeader::kControl) {
    const size_t working = shared_.rendezvous.working();
    // Any object may be read as chars.
    OnControl({reinterpret_cast<const char*>(data.data()), data.size()});
    is_matched = shared_.rendezvous.working() > working;
  } else if (header.kind != FragmentHeader::kPadding) {
    is_matched = OnCoded(header, data);
  }
  reader_.Pop();
  return is_matched;
}

void Link::ReadWhatHasCome() {
  // The peer may still be writing, but gets no more than the rings hold.
  constexpr int kMostFragments = 128;
  for (int read = 0; read < kMostFragments && reader_.HasFragment(); ++read)
    ReadOne();
}

std::unique_ptr<LinkCompression> Link::NewCompression() {
  if (carrier_.shares_memory() || !shared_.compression.is_on) return nullptr;
  return std::make_unique<LinkCompression>(
      shared_.compression, shared_.peers.telemetry(),
      [this](const ControlMessage& message) {
        queue_.SendControlLater(message);
      });
}

void Link::ReleaseHistories() {
  if (compression_ == nullptr) return;
  compression_->encoder().Release();
  compression_->decoder().Release();
}

void Link::ReleaseHistoriesOf(uint64_t group) {
  if (compression_ == nullptr) return;
  for (const uint64_t context : MatchKey::ContextsOf(group))
    compression_->encoder().Forget(context);
}

[[gnu::noinline]] bool Link::OnCoded(const FragmentHeader& header,
                                     std::span<const std::byte> coded) {
  const absl::StatusOr<std::span<const std::byte>> data =
      compression_ == nullptr || header.kind > FragmentHeader::kCodedChunk
          ? absl::DataLossError("this link takes none of its kind")
          : compression_->decoder().Decode(coded);
  if (!data.ok()) {
    reader_.Break();
    shared_.peers.Reject(
        peer_, absl::StrCat("a compressed fragment that cannot be read: ",
                            data.status().message()));
    return false;
  }
  if (header.kind == FragmentHeader::kCodedChunk) {
    shared_.rendezvous.OnChunk(peer_, header.subject, *data, coded.size());
    return false;
  }
  CountMessage(traffic_.received(), data->size(),
               BytesSaved(data->size(), coded.size()));
  return shared_.matcher.OnMessage(peer_, account_, header, *data);
}

[[gnu::noinline]] void Link::OnControl(std::string_view bytes) {
  const std::optional<ControlMessage> message = FromWire<ControlMessage>(bytes);
  if (!message)
    return shared_.peers.Reject(peer_, "a malformed control message");
  TagMatcher& matcher = shared_.matcher;
  const auto for_matcher = absl::Overload(
      [&](const TypeAnnouncement& type) {
        if (type.id == TreeForwarder::MessageType().id()) {
          shared_.start_forwarder();
        }
        matcher.On(peer_, type);
      },
      [&](const ReadyToSend& ready) {
        matcher.On(peer_, ready, reader_.HasWithdrawalOf(ready.transfer));
      },
      [&](const auto& other) { matcher.On(peer_, other); });
  std::visit(absl::Overload(
                 [&](const SenderControl& control) {
                   std::visit(for_matcher, control);
                 },
                 [&](const ReceiverControl& control) {
                   std::visit([&](const auto& each) { queue_.On(each); },
                              control);
                 },
                 [&](const GroupDroppedFrame& notice) {
                   shared_.groups.On(peer_, notice,
                                     GroupTable::Route::kBehindMessages);
                 },
                 [&](const EncoderControl& control) {
                   if (compression_ == nullptr) {
                     if (std::holds_alternative<ProbeEnd>(control))
                       queue_.SendControl(NoCompression{});
                     return;
                   }
                   if (const absl::Status status = compression_->On(control);
                       !status.ok()) {
                     shared_.peers.Reject(peer_, status.message());
                   }
                 },
                 [&](const DecoderControl& control) {
                   if (compression_ != nullptr) compression_->On(control);
                 }),
             *message);
}

Attempt Link::SpendBeat(uint32_t beat) {
  if (!queue_.idle()) return Attempt::kNeedsLock;
  LinkWriter& writer = queue_.writer();
  // A rank that has sent nothing since its last miss is reading a stream.
  if (beat == 0 && std::exchange(written_at_last_miss_, writer.sequence()) ==
                       writer.sequence())
    FallBehind();
  writer.PrepareNext();
  return Attempt::kAgain;
}

Attempt Link::TryToBypass(Bypass& receive, uint32_t beat) {
  if (!reader_.HasFragment()) return SpendBeat(beat);
  return GiveFragmentTo(receive) ? Attempt::kDone : Attempt::kNeedsLock;
}

Attempt Link::TryToEnd(const ReceiveRequest& receive, uint32_t beat) {
  while (reader_.HasFragment()) {
    if (reader_.header().kind != FragmentHeader::kMessage || !ReadOne())
      return Attempt::kNeedsLock;
    if (receive.ended()) return Attempt::kDone;
  }
  return SpendBeat(beat);
}

bool Link::TakeIfItHasCome(Bypass& receive) {
  while (reader_.HasFragment() &&
         reader_.header().kind == FragmentHeader::kMessage) {
    if (GiveFragmentTo(receive)) return true;
    if (!shared_.matcher.has_posted() || !ReadOne()) break;
  }
  return false;
}

void Link::ReadShortMessage() {
  if (reader_.HasFragment() &&
      reader_.header().kind == FragmentHeader::kMessage &&
      reader_.data().size() <= kNarrowCapacity)
    ReadOne();
}

bool Link::GiveFragmentTo(Bypass& receive) {
  if (!shared_.matcher.TryToBypass(receive, account_, reader_.header(),
                                   reader_.data()))
    return false;
  CountMessage(traffic_.received(), receive.size);
  reader_.Pop();
  return true;
}

}  // namespace pcomm::internal
