#include "pcomm/telemetry/tracer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "pcomm/base/json.h"
#include "pcomm/base/stable_hash.h"
#include "pcomm/base/traffic.h"
#include "pcomm/telemetry/traffic_counters.h"

namespace pcomm::internal {
namespace {

constexpr size_t kTraceBufferSize = 64 << 10;

std::string Microseconds(Nanos time) {
  // Another host's clock may have set an origin that lies ahead of this one's.
  const int64_t nanos = std::max<int64_t>(time.count(), 0);
  return absl::StrFormat("%d.%03d", nanos / 1000, nanos % 1000);
}

// Viewers take process 0 for the kernel's idle task.
int ProcessOf(int rank) { return rank + 1; }

// A pause between the two clocks' readings only makes the difference smaller,
// so the largest of a few is the best.
Nanos OffsetBetween(Platform& platform, const TraceFile& file) {
  Nanos offset = Nanos::min();
  for (int reading = 0; reading < 16; ++reading) {
    const Nanos in_file = file.Now();
    offset = std::max(offset, in_file - platform.Now());
  }
  return offset;
}

}  // namespace

std::string InstantEvent(int rank, Nanos time, std::string_view name,
                         std::string_view detail) {
  return absl::StrFormat(
      R"({"ph":"i","s":"p","name":%s,"cat":"pcomm","pid":%d,"tid":1,"ts":%s,"args":{"detail":%s}},%c)",
      JsonString(name), ProcessOf(rank), Microseconds(time), JsonString(detail),
      '\n');
}

Tracer::Tracer(Platform& platform, TraceFile file, uint64_t job_id, int rank)
    : platform_(platform),
      file_(std::move(file)),
      offset_(OffsetBetween(platform, file_)),
      job_id_(job_id),
      rank_(rank),
      buffer_(absl::StrFormat(
          R"({"ph":"M","name":"process_name","pid":%d,"args":{"name":"rank %d"}},%c)",
          ProcessOf(rank), rank, '\n')) {
  WriteBuffer();
}

void Tracer::NameGroup(uint64_t id, std::string name, bool is_users) {
  const std::lock_guard lock(mutex_);
  groups_[id] = {std::move(name), is_users};
}

void Tracer::ForgetGroup(uint64_t id) {
  const std::lock_guard lock(mutex_);
  groups_.erase(id);
}

Tracer::OpenSlice Tracer::Open() {
  const std::lock_guard lock(mutex_);
  const void* const thread = platform_.CurrentThread();
  ++ThreadOf(thread).open_slices;
  return {platform_.Now(), thread};
}

void Tracer::Close(const OpenSlice& slice, std::string_view name,
                   std::string_view args) {
  const std::lock_guard lock(mutex_);
  Thread& thread = ThreadOf(slice.thread);
  --thread.open_slices;
  AddSlice(thread, slice.start, name, args);
}

void Tracer::Sent(Nanos start, const Passage& message) {
  AddPassage(start, message, /*sent=*/true);
}

void Tracer::Received(Nanos start, const Passage& message) {
  AddPassage(start, message, /*sent=*/false);
}

void Tracer::Stalled(Nanos start, std::string_view channel, uint64_t group,
                     int peer) {
  const std::lock_guard lock(mutex_);
  if (ServesCalls(channel, group)) return;
  AddSlice(ThreadOf(platform_.CurrentThread()), start,
           absl::StrCat("stalled on ", channel),
           ChannelArgs(channel, group, peer));
}

void Tracer::Mark(std::string_view name, std::string_view detail) {
  const std::lock_guard lock(mutex_);
  buffer_ += InstantEvent(rank_, platform_.Now() + offset_, name, detail);
  WriteBuffer();
}

absl::Status Tracer::Flush() {
  const std::lock_guard lock(mutex_);
  WriteBuffer();
  return failure_;
}

Tracer::Thread& Tracer::ThreadOf(const void* thread) {
  return threads_.try_emplace(thread, Thread{threads_.size() + 1})
      .first->second;
}

bool Tracer::ServesCalls(std::string_view channel, uint64_t group) const {
  if (channel == TrafficCounters::kTagged) return true;
  const auto found = groups_.find(group);
  return found != groups_.end() && !found->second.is_users &&
         channel.starts_with(kChannelOfCollectives);
}

std::string Tracer::ChannelArgs(std::string_view channel, uint64_t group,
                                int peer) const {
  const auto found = groups_.find(group);
  return absl::StrFormat(
      R"("channel":%s,"group":%s,"peer":%d)", JsonString(channel),
      JsonString(found == groups_.end() ? "a dropped group"
                                        : found->second.name),
      peer);
}

std::string Tracer::At(const Thread& thread, Nanos time) const {
  return absl::StrFormat(R"("cat":"pcomm","pid":%d,"tid":%d,"ts":%s)",
                         ProcessOf(rank_), thread.number,
                         Microseconds(time + offset_));
}

Nanos Tracer::AddSlice(const Thread& thread, Nanos start, std::string_view name,
                       std::string_view args) {
  const Nanos length = std::max(platform_.Now() - start, Nanos(1));
  absl::StrAppendFormat(
      &buffer_, R"({"ph":"X","name":%s,%s,"dur":%s,"args":{%s}},%c)",
      JsonString(name), At(thread, start), Microseconds(length), args, '\n');
  if (buffer_.size() >= kTraceBufferSize) WriteBuffer();
  return start + length - Nanos(1);
}

void Tracer::AddPassage(Nanos start, const Passage& message, bool sent) {
  const std::lock_guard lock(mutex_);
  const Thread& thread = ThreadOf(platform_.CurrentThread());
  Nanos end = platform_.Now();
  if (!ServesCalls(message.channel, message.group)) {
    end = AddSlice(
        thread, start,
        absl::StrCat(sent ? "send " : "receive ", message.channel),
        absl::StrCat(ChannelArgs(message.channel, message.group, message.peer),
                     R"(,"bytes":)", message.bytes));
  } else if (thread.open_slices == 0) {
    // Viewers drop an arrow that does not end in a slice.
    end = AddSlice(thread, start, "progress",
                   absl::StrFormat(R"("peer":%d,"bytes":%d)", message.peer,
                                   message.bytes));
  }
  const uint64_t arrow =
      StableHash(absl::StrCat(job_id_, " ", sent ? rank_ : message.peer, " ",
                              message.ring, " ", message.sequence));
  absl::StrAppendFormat(&buffer_, R"({%s,"name":"message","id":"0x%x",%s},%c)",
                        sent ? R"("ph":"s")" : R"("ph":"f","bp":"e")", arrow,
                        At(thread, sent ? start : end), '\n');
  if (buffer_.size() >= kTraceBufferSize) WriteBuffer();
}

void Tracer::WriteBuffer() {
  if (failure_.ok() && !buffer_.empty()) failure_ = file_.Append(buffer_);
  buffer_.clear();
}

}  // namespace pcomm::internal
