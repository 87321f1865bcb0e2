#include "pcomm/window/stream.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/tagged.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/memory/buffer.h"

namespace pcomm::window_internal {
namespace {

using internal::kDoNotWait;
using internal::SendMode;

constexpr Tag kLargeTag(1);

internal::Buffer BufferOf(const Piece& piece) {
  return {&internal::ElementType::Of<uint8_t>(), piece.data, piece.size,
          piece.layout};
}

}  // namespace

absl::Status Stream::Write(const Piece& piece,
                           std::shared_ptr<Completion> completion) {
  if (piece.size > kBatchSize - batch_.size()) PCOMM_RETURN_IF_ERROR(Push());
  if (!IsLarge(piece.size)) {
    batch_.resize(batch_.size() + piece.size);
    piece.cursor().Pack(std::span(batch_).last(piece.size));
  } else if (auto request = SendOrStart(group_, peer_, kLargeTag,
                                        BufferOf(piece), SendMode::kStandard)) {
    return Keep({piece, {}, std::move(completion), std::move(request)});
  }
  if (completion != nullptr) completion->End(absl::OkStatus());
  return absl::OkStatus();
}

absl::Status Stream::Push() {
  if (batch_.empty()) return absl::OkStatus();
  if (auto request = SendOrStart(group_, peer_, kBatchTag,
                                 BufferOf({batch_.data(), batch_.size()}),
                                 SendMode::kStandard)) {
    return Keep({{}, std::exchange(batch_, {}), nullptr, std::move(request)});
  }
  batch_.clear();
  return absl::OkStatus();
}

absl::Status Stream::Keep(Sending send) {
  sends_.push_back(std::move(send));
  ++started_;
  return sends_.size() > 1 ? absl::OkStatus()
                           : WatchRequest(*sends_.front().request);
}

absl::Status Stream::WatchRequest(internal::RequestState& request) {
  return AddMember(news_, WaitTargetOf(&request), peer_.value());
}

absl::Status Stream::Reap() {
  for (bool is_watched = true; !sends_.empty(); is_watched = false) {
    Sending& send = sends_.front();
    Envelope unused;
    PCOMM_RETURN_IF_ERROR(Collect(send.request, kDoNotWait, unused));
    if (send.request != nullptr)
      return is_watched ? absl::OkStatus() : WatchRequest(*send.request);
    if (send.completion != nullptr) send.completion->End(absl::OkStatus());
    sends_.pop_front();
    ended_.fetch_add(1, std::memory_order_release);
  }
  return absl::OkStatus();
}

void Stream::Deliver(internal::RawMessage batch) {
  delivered_.push_back(std::move(batch));
}

absl::StatusOr<bool> Stream::Read(const Piece& piece) {
  if (piece.size == 0) return true;
  if (IsLarge(piece.size)) return ReadLarge(piece);
  if (delivered_.empty()) return false;
  const internal::RawMessage& batch = delivered_.front();
  if (piece.size > batch.count() - read_)
    return BreachError(peer_.value(), "a batch that is cut short");
  piece.cursor().Unpack({batch.payload() + read_, piece.size});
  read_ += piece.size;
  if (read_ == batch.count()) {
    delivered_.pop_front();
    read_ = 0;
  }
  return true;
}

absl::StatusOr<bool> Stream::ReadLarge(const Piece& piece) {
  Envelope envelope;
  if (receive_ == nullptr) {
    receive_ =
        ReceiveOrStart(group_, {peer_, kLargeTag}, BufferOf(piece), envelope);
    if (receive_ != nullptr) PCOMM_RETURN_IF_ERROR(WatchRequest(*receive_));
  }
  if (receive_ != nullptr)
    PCOMM_RETURN_IF_ERROR(Collect(receive_, kDoNotWait, envelope));
  if (receive_ != nullptr) return false;
  if (envelope.count != piece.size)
    return BreachError(peer_.value(), "less data than it had announced");
  return true;
}

void Stream::Abandon(const absl::Status& cause) {
  receive_.reset();
  delivered_.clear();
  batch_.clear();
  for (; !sends_.empty(); sends_.pop_back()) {
    Sending& send = sends_.back();
    send.request.reset();
    if (send.completion != nullptr) send.completion->End(cause);
  }
}

absl::Status BreachError(int peer, const char* what) {
  return absl::DataLossError(
      absl::StrCat("rank ", peer, " of the window has sent ", what));
}

}  // namespace pcomm::window_internal
