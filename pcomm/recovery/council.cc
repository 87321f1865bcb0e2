#include "pcomm/recovery/council.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/options.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/match_pattern.h"
#include "pcomm/core/probe.h"
#include "pcomm/core/request.h"
#include "pcomm/core/tagged.h"
#include "pcomm/core/to_all.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/peer/group_kind.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::recovery_internal {
namespace {

using internal::Buffer;
using internal::Deadline;
using internal::Nanos;

constexpr Tag kHeartbeat(-1);
constexpr int kSlicesUntilEviction = 4;

// A send never writes to its buffer.
Buffer BufferOver(std::span<const uint64_t> words) {
  return {&internal::ElementType::Of<uint64_t>(),
          const_cast<std::byte*>(std::as_bytes(words).data()),
          words.size_bytes()};
}

// Takes the heartbeats that have come, and returns whether there was any.
bool TakeHeartbeats(Council::Line& line, const Deadline& deadline) {
  const internal::MatchPattern pattern(Rank(1 - RankIn(line.pair.get())),
                                       kHeartbeat);
  for (bool any = false;; any = true) {
    auto probe = Probe(line.pair.get(), pattern, internal::kDoNotWait);
    if (!probe.ok() || *probe == nullptr ||
        !ReceiveProbed(*probe, BufferOver({}), deadline).ok()) {
      return any;
    }
  }
}

}  // namespace

Council::Council(internal::GroupState& group, absl::Duration evict_after,
                 const Deadline& deadline)
    : group_(group),
      evict_after_(evict_after),
      slice_(Deadline::ToNanos(evict_after / kSlicesUntilEviction)),
      deadline_(deadline),
      heard_(size() + kWordsBesideRanks) {}

absl::StatusOr<Council::Line> Council::LineTo(Rank peer) {
  const Rank self(rank());
  PCOMM_ASSIGN_OR_RETURN(
      internal::Handle<internal::GroupState> pair,
      NewSubgroup(&group_,
                  std::array{std::min(self, peer), std::max(self, peer)},
                  internal::GroupKind::kRecovery));
  return Line{peer, std::move(pair)};
}

absl::StatusOr<std::span<Council::Line>> Council::Lead() {
  for (int peer = rank() + 1; peer < size(); ++peer) {
    PCOMM_ASSIGN_OR_RETURN(Line line, LineTo(Rank(peer)));
    followers_.push_back(std::move(line));
  }
  // The followers may have been waiting for this rank for a while.
  last_heartbeat_ = TimeIn(group_) - slice_;
  return followers_;
}

absl::Status Council::Hand(Line& line, Tag tag,
                           std::span<const uint64_t> words) {
  // Unlike a send, a message to all is confirmed by the peer's engine, also if
  // the peer has returned from the agreement.
  const auto request = StartSendToAll(*line.pair, tag, BufferOver(words));
  const absl::Status status = Await(request.get(), line);
  return absl::IsUnavailable(status) ? absl::OkStatus() : status;
}

absl::StatusOr<std::optional<Council::Words>> Council::Hear(Line& line,
                                                            Tag tag) {
  const auto request =
      StartReceive(line.pair.get(), {Rank(1 - RankIn(line.pair.get())), tag},
                   BufferOver(heard_));
  const absl::Status status = Await(request.get(), line);
  // Aborted says that the peer has dropped the pair, and takes no more part.
  if (absl::IsUnavailable(status) || absl::IsAborted(status))
    return std::nullopt;
  PCOMM_RETURN_IF_ERROR(status);
  const auto heard = std::span(heard_).first(EnvelopeOf(request.get()).count);
  return Words(heard.begin(), heard.end());
}

absl::Status Council::Await(internal::RequestState* request, Line& line) {
  if (evict_after_ == absl::InfiniteDuration()) return Wait(request, deadline_);
  while (true) {
    SendHeartbeatsIfDue();
    const bool is_overdue = silent_slices_ >= kSlicesUntilEviction;
    const WaitOptions slice = {
        .timeout = absl::FromChrono(std::min(
            is_overdue ? Nanos::zero() : slice_, TimeLeft(group_, deadline_))),
        .stop = deadline_.stop()};
    const Deadline part(slice, deadline_.interrupt_hook());
    part.set_context(deadline_.context());
    absl::Status status = Wait(request, part);
    if (!absl::IsDeadlineExceeded(status)) return status;
    PCOMM_RETURN_IF_ERROR(CheckTimeLeft(group_, deadline_));
    if (TakeHeartbeats(line, deadline_)) {
      RestartSilence();
    } else if (!is_overdue) {
      ++silent_slices_;
    } else {
      PCOMM_RETURN_IF_ERROR(Evict(group_, line.peer,
                                  absl::DeadlineExceededError(absl::StrCat(
                                      "it did not take part in Shrink within ",
                                      absl::FormatDuration(evict_after_)))));
    }
  }
}

void Council::SendHeartbeatsIfDue() {
  const Nanos now = TimeIn(group_);
  if (now - last_heartbeat_ < slice_) return;
  last_heartbeat_ = now;
  // Each message goes on when its request is dropped.
  for (Line& line : followers_)
    StartSendToAll(*line.pair, kHeartbeat, BufferOver({}));
}

}  // namespace pcomm::recovery_internal
