#include "pcomm/telemetry/tracer.h"

#include <unistd.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/json.h"

namespace pcomm::internal {
namespace {

constexpr size_t kTraceBufferSize = 64 << 10;

std::string Microseconds(Nanos time) {
  return absl::StrFormat("%d.%03d", time.count() / 1000, time.count() % 1000);
}

}  // namespace

Tracer::Tracer(Platform& platform, Descriptor file, uint64_t job_id, int rank)
    : platform_(platform),
      file_(std::move(file)),
      job_id_(job_id),
      rank_(rank),
      // Viewers take process 0 for the kernel's idle task.
      buffer_(absl::StrFormat(
          R"({"ph":"M","name":"process_name","pid":%d,"args":{"name":"rank %d"}},%c)",
          rank + 1, rank, '\n')) {}

std::string Tracer::At(Nanos time) {
  const size_t thread =
      threads_.try_emplace(platform_.CurrentThread(), threads_.size() + 1)
          .first->second;
  return absl::StrFormat(R"("cat":"pcomm","pid":%d,"tid":%d,"ts":%s)",
                         rank_ + 1, thread, Microseconds(time));
}

Nanos Tracer::AddSlice(Nanos start, std::string_view name,
                       std::string_view args) {
  if (buffer_.size() >= kTraceBufferSize) Flush().IgnoreError();
  const Nanos length = std::max(platform_.Now() - start, Nanos(1));
  absl::StrAppendFormat(
      &buffer_, R"({"ph":"X","name":%s,%s,"dur":%s,"args":{%s}},%c)",
      JsonString(name), At(start), Microseconds(length), args, '\n');
  return start + length - Nanos(1);
}

void Tracer::AddPassage(Nanos start, const Passage& message, bool sent) {
  const Nanos end = AddSlice(
      start, absl::StrCat(sent ? "send " : "receive ", message.channel),
      absl::StrFormat(R"("channel":%s,"peer":%d,"bytes":%d)",
                      JsonString(message.channel), message.peer,
                      message.bytes));
  // Both ends are on one machine, and so hash alike.
  const size_t arrow = std::hash<std::string>()(
      absl::StrCat(job_id_, " ", sent ? rank_ : message.peer, " ", message.ring,
                   " ", message.sequence));
  absl::StrAppendFormat(&buffer_, R"({%s,"name":"message","id":"0x%x",%s},%c)",
                        sent ? R"("ph":"s")" : R"("ph":"f","bp":"e")", arrow,
                        At(sent ? start : end), '\n');
}

void Tracer::Sent(Nanos start, const Passage& message) {
  AddPassage(start, message, /*sent=*/true);
}

void Tracer::Received(Nanos start, const Passage& message) {
  AddPassage(start, message, /*sent=*/false);
}

void Tracer::Stalled(Nanos start, std::string_view channel, int peer) {
  AddSlice(start, absl::StrCat("stalled on ", channel),
           absl::StrCat(R"("peer":)", peer));
}

absl::Status Tracer::Flush() {
  // In one call, so that the ranks' lines do not mix.
  if (failure_.ok() &&
      std::cmp_not_equal(write(file_.get(), buffer_.data(), buffer_.size()),
                         buffer_.size())) {
    failure_ = SystemError("write the trace");
  }
  buffer_.clear();
  return failure_;
}

}  // namespace pcomm::internal
