// This file has what the messenger does with the records that come. It trusts
// none of them.

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/window/messenger.h"

namespace pcomm::window_internal {
namespace {

// Returns whether the record describes an access that ApplyAtomic or a copy can
// do, wherever that is.
bool IsSoundAccess(const Record& record, FindCombiner find_combiner) {
  constexpr uint64_t kLargest = uint64_t{1} << 62;
  if (record.size == 0 || record.size > kLargest) return false;
  switch (record.action) {
    case Action::kPut:
      return record.fetches == 0;
    case Action::kGet:
    case Action::kKeep:
      return record.fetches != 0;
    case Action::kReplace:
      return true;
    case Action::kCombine: {
      const std::optional<Combiner> combiner = find_combiner(record.combiner);
      return combiner && record.size % combiner->element_size == 0;
    }
    case Action::kCompareAndSwap:
      return record.layout_size == 0;
  }
  return false;
}

absl::StatusOr<Piece> RoomFor(size_t size, std::span<std::byte> at_hand) {
  if (size > at_hand.size()) return Piece::Allocate(size);
  return Piece{at_hand.data(), size};
}

}  // namespace

void Messenger::Serve() {
  const std::lock_guard lock(mutex_);
  if (!failure_.ok()) return;
  if (const absl::Status status = ServeNews(); !status.ok()) FailLocked(status);
}

absl::Status Messenger::ServeNews() {
  PCOMM_ASSIGN_OR_RETURN(const std::optional<size_t> key,
                         Select(news_.get(), internal::kDoNotWait));
  if (!key) return absl::OkStatus();
  if (std::cmp_not_equal(*key, own_)) {
    Peer& peer = *peers_[*key];
    PCOMM_RETURN_IF_ERROR(peer.stream.Reap());
    return ReadAll(peer);
  }
  PCOMM_ASSIGN_OR_RETURN(internal::QueueItem item,
                         Take(batches_.get(), internal::kDoNotWait));
  if (item.message.empty()) return absl::OkStatus();
  const int source = item.source.value();
  if (source < 0 || source == own_)
    return absl::DataLossError("a window has got a message from no peer");
  Peer& peer = PeerOf(source);
  peer.stream.Deliver(std::move(item.message));
  return ReadAll(peer);
}

absl::Status Messenger::ReadAll(Peer& peer) {
  Reading& reading = peer.reading;
  while (true) {
    PCOMM_ASSIGN_OR_RETURN(const bool is_read,
                           reading.stage == Reading::kRecord
                               ? peer.stream.Read(Piece::Of(reading.record))
                               : peer.stream.Read(reading.next));
    if (!is_read) break;
    // Each step sets the next stage, if its record has one.
    switch (std::exchange(reading.stage, Reading::kRecord)) {
      case Reading::kRecord:
        PCOMM_RETURN_IF_ERROR(OnRecord(peer));
        break;
      case Reading::kLayout:
        PCOMM_RETURN_IF_ERROR(OnLayout(peer));
        break;
      case Reading::kOperand:
        PCOMM_RETURN_IF_ERROR(OnOperand(peer));
        break;
      case Reading::kResult:
        reading.next = {};
        EndQuestion(peer, absl::OkStatus());
        break;
    }
  }
  return std::exchange(peer.is_owed_a_push, false) ? peer.stream.Push()
                                                   : absl::OkStatus();
}

absl::Status Messenger::OnRecord(Peer& peer) {
  const Record& record = peer.reading.record;
  Guards& guards = site_.guards;
  switch (record.kind) {
    case Record::kAccess:
      return OnAccess(peer);
    case Record::kFlush:
      return Reply(peer, {.kind = Record::kAnswer});
    case Record::kAnswer:
    case Record::kRefusal:
      return OnReply(peer);
    case Record::kLock:
      if (peer.held || peer.is_queued || record.mode > LockMode::kExclusive)
        break;
      peer.is_queued = true;
      guards.set_has_queue(true);
      lock_queue_.emplace_back(&peer, guards.RequestOwnLock(record.mode));
      return GrantWhatIsDue();
    case Record::kGrant:
      if (!peer.awaits_grant.exchange(false)) break;
      return absl::OkStatus();
    case Record::kUnlock:
      if (!peer.held) break;
      guards.Unlock(own_, *peer.held);
      peer.held.reset();
      return GrantWhatIsDue();
    case Record::kReleased:
      return GrantWhatIsDue();
    case Record::kPost:
      guards.CountPost(peer.rank, own_);
      return absl::OkStatus();
    case Record::kComplete:
      guards.CountCompletion(own_);
      return absl::OkStatus();
  }
  return BreachError(peer.rank, "a record that is unknown or out of turn");
}

absl::Status Messenger::OnReply(Peer& peer) {
  Reading& reading = peer.reading;
  const Record& record = reading.record;
  if (record.kind == Record::kRefusal && record.fetches == 0) {
    refusal_.Update(NotAttachedError(peer.rank, record.offset, record.size));
    return absl::OkStatus();
  }
  if (peer.questions.empty() ||
      peer.questions.front().result.size != record.size) {
    return BreachError(peer.rank, "an answer that fits no question");
  }
  if (record.kind == Record::kRefusal) {
    EndQuestion(peer, NotAttachedError(peer.rank, record.offset, record.size));
  } else {
    reading.next = peer.questions.front().result;
    reading.stage = Reading::kResult;
  }
  return absl::OkStatus();
}

absl::Status Messenger::OnAccess(Peer& peer) {
  Reading& reading = peer.reading;
  if (!IsSoundAccess(reading.record, site_.find_combiner))
    return BreachError(peer.rank, "a malformed access");
  if (reading.record.layout_size == 0) return ExpectOperand(peer, nullptr);
  PCOMM_ASSIGN_OR_RETURN(reading.next,
                         Piece::Allocate(reading.record.layout_size));
  reading.stage = Reading::kLayout;
  return absl::OkStatus();
}

absl::Status Messenger::OnLayout(Peer& peer) {
  std::optional<Layout> layout = DecodeLayout(peer.reading.next);
  if (!layout || layout->size() < peer.reading.record.size)
    return BreachError(peer.rank, "a malformed layout");
  return ExpectOperand(peer, std::make_shared<Layout>(*std::move(layout)));
}

absl::Status Messenger::ExpectOperand(Peer& peer,
                                      std::shared_ptr<const Layout> layout) {
  Reading& reading = peer.reading;
  const Record& record = reading.record;
  reading.memory =
      Place{record.offset, record.size, layout.get()}.In(site_.base);
  reading.memory.owner = std::move(layout);
  reading.is_refused = !site_.attachments.Cover(reading.memory);
  reading.stage = Reading::kOperand;
  if (record.action == Action::kPut && !reading.is_refused) {
    reading.next = reading.memory;
    return absl::OkStatus();
  }
  PCOMM_ASSIGN_OR_RETURN(
      reading.next,
      RoomFor(OperandSizeOf(record.action, record.size), peer.short_operand));
  return absl::OkStatus();
}

absl::Status Messenger::OnOperand(Peer& peer) {
  Record record = peer.reading.record;
  const Piece memory = std::exchange(peer.reading.memory, {});
  Access access = {.action = record.action,
                   .combiner = record.combiner,
                   .target = own_,
                   .operand = std::exchange(peer.reading.next, {})};
  if (peer.reading.is_refused) {
    record.kind = Record::kRefusal;
    return Reply(peer, record);
  }
  const Record answer = {.kind = Record::kAnswer, .size = record.size};
  if (record.action == Action::kPut) return absl::OkStatus();
  if (record.action == Action::kGet) return Reply(peer, answer, memory);
  if (record.fetches != 0) {
    PCOMM_ASSIGN_OR_RETURN(access.result,
                           RoomFor(record.size, peer.short_result));
  }
  PCOMM_RETURN_IF_ERROR(
      site_.guards.Apply(access, memory, internal::kDoNotWait));
  return record.fetches != 0 ? Reply(peer, answer, access.result)
                             : absl::OkStatus();
}

absl::Status Messenger::Reply(Peer& peer, Record record, const Piece& result) {
  peer.is_owed_a_push = true;
  PCOMM_RETURN_IF_ERROR(peer.stream.Write(Piece::Of(record)));
  return peer.stream.Write(result);
}

absl::Status Messenger::GrantWhatIsDue() {
  for (; !lock_queue_.empty(); lock_queue_.pop_front()) {
    const auto& [peer, ticket] = lock_queue_.front();
    if (!site_.guards.IsOwnLockDue(ticket)) return absl::OkStatus();
    peer->is_queued = false;
    peer->held = ticket.mode;
    PCOMM_RETURN_IF_ERROR(Reply(*peer, {.kind = Record::kGrant}));
    PCOMM_RETURN_IF_ERROR(peer->stream.Push());
  }
  site_.guards.set_has_queue(false);
  return absl::OkStatus();
}

}  // namespace pcomm::window_internal
