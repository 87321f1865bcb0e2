#include "pcomm/mpi/io/sieve.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::mpi_internal::io {
namespace {

constexpr int64_t kLargestBuffer = int64_t{1} << 20;

}  // namespace

Sieve::Sieve(const PosixFile& file, Direction direction, const Data& data,
             Exclusion exclusion)
    : file_(file),
      direction_(direction),
      data_(data),
      exclusion_(exclusion),
      spans_gaps_(direction == Direction::kRead ||
                  (exclusion != Exclusion::kNone && file.can_read())),
      cursor_(data.address, data.size, data.layout) {}

bool Sieve::Add(Range run) {
  if (!batch_.empty()) {
    Range& last = batch_.back();
    const bool fits = run.end() - batch_.front().offset <= kLargestBuffer;
    if (run.offset == last.end() && (fits || batch_.size() == 1)) {
      last.size += run.size;
      return true;
    }
    if (!spans_gaps_ || !fits || run.offset < last.end() ||
        run.end() - last.offset > kFineGrain)
      Flush();
  }
  if (!has_stopped_) batch_.push_back(run);
  return !has_stopped_;
}

absl::StatusOr<size_t> Sieve::Finish() {
  if (!batch_.empty()) Flush();
  PCOMM_RETURN_IF_ERROR(error_);
  return data_.size - cursor_.left();
}

void Sieve::Flush() {
  const int64_t first = batch_.front().offset;
  const Range span = {first, batch_.back().end() - first};
  error_ =
      direction_ == Direction::kWrite && exclusion_ == Exclusion::kByEachWrite
          ? file_.WithLock(span, direction_, [&] { return MoveBatch(span); })
          : MoveBatch(span);
  has_stopped_ |= !error_.ok();
  batch_.clear();
}

absl::Status Sieve::MoveBatch(Range span) {
  const auto through_buffer = direction_ == Direction::kRead
                                  ? &Sieve::ReadThroughBuffer
                                  : &Sieve::WriteThroughBuffer;
  if (batch_.size() > 1) return (this->*through_buffer)(span, batch_);
  if (data_.layout == nullptr) return MoveInPlace(span);
  for (int64_t at = span.offset; at < span.end() && !has_stopped_;
       at += kLargestBuffer) {
    const Range part = {at, std::min(span.end() - at, kLargestBuffer)};
    PCOMM_RETURN_IF_ERROR((this->*through_buffer)(part, {&part, 1}));
  }
  return absl::OkStatus();
}

absl::Status Sieve::MoveInPlace(Range run) {
  const std::span<std::byte> bytes(data_.address + data_.size - cursor_.left(),
                                   run.size);
  size_t moved = bytes.size();
  if (direction_ == Direction::kWrite) {
    PCOMM_RETURN_IF_ERROR(file_.Write(run.offset, bytes));
  } else {
    PCOMM_ASSIGN_OR_RETURN(moved, file_.Read(run.offset, bytes));
  }
  has_stopped_ = moved < bytes.size();
  cursor_ = {bytes.data() + moved, cursor_.left() - moved};
  return absl::OkStatus();
}

absl::Status Sieve::ReadThroughBuffer(Range span, std::span<const Range> runs) {
  const std::span<std::byte> buffer = BufferFor(span);
  PCOMM_ASSIGN_OR_RETURN(const size_t size, file_.Read(span.offset, buffer));
  has_stopped_ = size < buffer.size();
  for (const Range run : runs) {
    const size_t start = run.offset - span.offset;
    if (start >= size) break;
    cursor_.Unpack(
        buffer.subspan(start, std::min<size_t>(run.size, size - start)));
  }
  return absl::OkStatus();
}

absl::Status Sieve::WriteThroughBuffer(Range span,
                                       std::span<const Range> runs) {
  const std::span<std::byte> buffer = BufferFor(span);
  if (runs.size() > 1) {
    PCOMM_ASSIGN_OR_RETURN(const size_t size, file_.Read(span.offset, buffer));
    std::ranges::fill(buffer.subspan(size), std::byte{0});
  }
  for (const Range run : runs)
    cursor_.Pack(buffer.subspan(run.offset - span.offset, run.size));
  return file_.Write(span.offset, buffer);
}

std::span<std::byte> Sieve::BufferFor(Range span) {
  if (std::ssize(buffer_) < span.size) buffer_.resize(span.size);
  return std::span(buffer_).first(span.size);
}

}  // namespace pcomm::mpi_internal::io
