// This file has what the messenger does for this rank's calls.

#include "pcomm/window/messenger.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/await.h"
#include "pcomm/datatype/element_type.h"

namespace pcomm::window_internal {

absl::StatusOr<std::unique_ptr<Messenger>> Messenger::Open(const Site& site) {
  auto messenger = absl::WrapUnique(new Messenger(site));
  PCOMM_ASSIGN_OR_RETURN(messenger->batches_, NewQueue(&site.group));
  PCOMM_RETURN_IF_ERROR(AddSource(messenger->batches_.get(), &site.group,
                                  {std::nullopt, Stream::kBatchTag},
                                  internal::ElementType::Of<uint8_t>()));
  // No stream has this rank's own key.
  PCOMM_RETURN_IF_ERROR(AddMember(messenger->news_,
                                  WaitTargetOf(messenger->batches_.get()),
                                  messenger->own_));
  PCOMM_ASSIGN_OR_RETURN(messenger->watcher_,
                         Watch(WaitTargetOf(messenger->news_.get()),
                               [self = messenger.get()] { self->Serve(); }));
  return messenger;
}

absl::Status Messenger::Issue(const Access& access,
                              const std::shared_ptr<Completion>& completion,
                              const Deadline& deadline) {
  // This bounds the batches that pile up while the target takes none.
  constexpr uint64_t kMostSends = 1024;
  std::unique_lock lock(mutex_);
  PCOMM_RETURN_IF_ERROR(failure_);
  Peer& peer = PeerOf(access.target);
  PCOMM_RETURN_IF_ERROR(WriteAccess(peer, access, completion));
  if (completion != nullptr) PCOMM_RETURN_IF_ERROR(peer.stream.Push());
  const uint64_t started = peer.stream.started();
  lock.unlock();
  if (peer.stream.ended() + kMostSends >= started) return absl::OkStatus();
  return Await(
      peer, "to send a window's accesses to",
      [&] { return peer.stream.ended() + kMostSends / 2 >= started; },
      deadline);
}

absl::Status Messenger::Flush(std::optional<int> target, Reached reached,
                              const Deadline& deadline) {
  std::unique_lock lock(mutex_);
  PCOMM_RETURN_IF_ERROR(failure_);
  absl::InlinedVector<Mark, 8> marks;
  if (target) {
    PCOMM_ASSIGN_OR_RETURN(marks.emplace_back(),
                           BeginFlush(PeerOf(*target), reached));
  } else {
    std::erase_if(listed_, [](Peer* peer) {
      peer->is_listed = peer->has_unconfirmed_record ||
                        !peer->questions.empty() ||
                        peer->stream.ended() < peer->stream.started();
      return !peer->is_listed;
    });
    for (Peer* const peer : listed_) {
      PCOMM_ASSIGN_OR_RETURN(marks.emplace_back(), BeginFlush(*peer, reached));
    }
  }
  lock.unlock();
  for (const Mark& mark : marks) {
    const auto is_reached = [&] {
      return mark.peer->answered >= mark.asked &&
             mark.peer->stream.ended() >= mark.started;
    };
    PCOMM_RETURN_IF_ERROR(Await(*mark.peer, "for a window's accesses to end at",
                                is_reached, deadline));
  }
  lock.lock();
  return std::exchange(refusal_, absl::OkStatus());
}

absl::Status Messenger::Lock(int target, LockMode mode,
                             const Deadline& deadline) {
  std::unique_lock lock(mutex_);
  PCOMM_RETURN_IF_ERROR(failure_);
  Peer& peer = PeerOf(target);
  peer.awaits_grant = true;
  PCOMM_RETURN_IF_ERROR(Write(peer, {.kind = Record::kLock, .mode = mode}));
  PCOMM_RETURN_IF_ERROR(peer.stream.Push());
  lock.unlock();
  return Await(
      peer, "for a window's lock at", [&] { return !peer.awaits_grant; },
      deadline);
}

absl::Status Messenger::EndAccesses(int target, Record::Kind kind,
                                    Reached reached, const Deadline& deadline) {
  std::unique_lock lock(mutex_);
  PCOMM_RETURN_IF_ERROR(failure_);
  Peer& peer = PeerOf(target);
  if (const uint64_t last = peer.last_large_get; peer.answered < last) {
    lock.unlock();
    PCOMM_RETURN_IF_ERROR(Await(
        peer, "for a window's data from", [&] { return peer.answered >= last; },
        deadline));
    lock.lock();
    PCOMM_RETURN_IF_ERROR(failure_);
  }
  PCOMM_RETURN_IF_ERROR(Write(peer, {.kind = kind}));
  return BeginFlush(peer, reached).status();
}

absl::Status Messenger::Tell(int member, Record::Kind kind) {
  const std::lock_guard lock(mutex_);
  PCOMM_RETURN_IF_ERROR(failure_);
  if (member == own_) return GrantWhatIsDue();
  Peer& peer = PeerOf(member);
  PCOMM_RETURN_IF_ERROR(Write(peer, {.kind = kind}));
  return peer.stream.Push();
}

void Messenger::Fail(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  FailLocked(cause);
}

absl::Status Messenger::Await(const Peer& peer, std::string_view what,
                              absl::FunctionRef<bool()> holds,
                              const Deadline& deadline) {
  // Only the watcher changes these states, and the core then wakes the waiters.
  return AwaitState(site_.group, {holds, [] {}, what, Rank(peer.rank)},
                    deadline);
}

Messenger::Peer& Messenger::PeerOf(int rank) {
  if (peers_[rank] == nullptr)
    peers_[rank] = std::make_unique<Peer>(site_.group, rank, news_);
  return *peers_[rank];
}

void Messenger::FailLocked(const absl::Status& cause) {
  if (!failure_.ok()) return;
  failure_ = cause;
  batches_.reset();
  for (const std::unique_ptr<Peer>& peer : peers_) {
    if (peer == nullptr) continue;
    peer->stream.Abandon(cause);
    for (const Question& question : std::exchange(peer->questions, {})) {
      if (question.completion != nullptr) question.completion->End(cause);
    }
  }
  Revoke(site_.group, cause, {.subgroups = true}).IgnoreError();
}

absl::Status Messenger::Write(Peer& peer, Record record) {
  if (!std::exchange(peer.is_listed, true)) listed_.push_back(&peer);
  peer.has_unconfirmed_record = true;
  return peer.stream.Write(Piece::Of(record));
}

absl::Status Messenger::WriteAccess(
    Peer& peer, const Access& access,
    const std::shared_ptr<Completion>& completion) {
  const Place& place = access.place;
  const bool fetches = access.result.size > 0;
  Piece layout;
  if (place.layout != nullptr) {
    PCOMM_ASSIGN_OR_RETURN(layout, EncodeLayout(*place.layout));
  }
  PCOMM_RETURN_IF_ERROR(Write(peer, {.action = access.action,
                                     .fetches = fetches,
                                     .combiner = access.combiner,
                                     .offset = place.offset,
                                     .size = place.size,
                                     .layout_size = layout.size}));
  if (layout.size > 0) PCOMM_RETURN_IF_ERROR(peer.stream.Write(layout));
  peer.has_unconfirmed_change = true;
  if (!fetches) return peer.stream.Write(access.operand, completion);
  Ask(peer, {access.result, completion});
  PCOMM_RETURN_IF_ERROR(peer.stream.Write(access.operand));
  if (!Stream::IsLarge(place.size)) return absl::OkStatus();
  peer.last_large_get = peer.asked;
  return peer.stream.Push();
}

void Messenger::Ask(Peer& peer, Question question) {
  peer.questions.push_back(std::move(question));
  ++peer.asked;
  peer.has_unconfirmed_change = peer.has_unconfirmed_record = false;
}

absl::StatusOr<Messenger::Mark> Messenger::BeginFlush(Peer& peer,
                                                      Reached reached) {
  if ((reached == Reached::kTarget && peer.has_unconfirmed_change) ||
      (reached == Reached::kSilence && peer.has_unconfirmed_record)) {
    PCOMM_RETURN_IF_ERROR(Write(peer, {.kind = Record::kFlush}));
    Ask(peer, {});
  }
  PCOMM_RETURN_IF_ERROR(peer.stream.Push());
  return Mark{&peer, peer.asked, peer.stream.started()};
}

void Messenger::EndQuestion(Peer& peer, const absl::Status& status) {
  if (const auto& completion = peer.questions.front().completion) {
    completion->End(status);
  } else {
    refusal_.Update(status);
  }
  peer.questions.pop_front();
  ++peer.answered;
}

}  // namespace pcomm::window_internal
