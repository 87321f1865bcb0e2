#include "pcomm/telemetry/trace_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <map>
#include <mutex>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {
namespace {

// These stand for the job while a launcher keeps the file, and afterwards.
constexpr uint64_t kAnyJob = 0;
constexpr uint64_t kNoJob = 1;

// JSON allows no comma after the last event, so this one is always the last.
constexpr std::string_view kLastLine =
    R"({"ph":"M","name":"process_labels","pid":1,"args":{"labels":"pcomm"}}]})"
    "\n";

// The line has a fixed length, so that it can be overwritten.
std::string FirstLine(uint64_t job, Nanos origin) {
  return absl::StrFormat(
      R"({"displayTimeUnit":"ns","otherData":{"job":"%020d","origin":"%020d"},"traceEvents":[%c)",
      job, origin.count(), '\n');
}

Nanos WallTime() { return std::chrono::system_clock::now().time_since_epoch(); }

// Returns the first of this process's jobs that has traced to `path`.
uint64_t FirstJobIn(const std::string& path, uint64_t job) {
  static std::mutex mutex;
  static absl::NoDestructor<std::map<std::string, uint64_t>> jobs;
  const std::lock_guard lock(mutex);
  return jobs->emplace(path, job).first->second;
}

}  // namespace

absl::StatusOr<TraceFile> TraceFile::OpenPath(const std::string& path) {
  struct stat status{};
  const bool is_stream =
      stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
  const int flags = (is_stream ? O_WRONLY : O_RDWR | O_CREAT) | O_CLOEXEC;
  PCOMM_ASSIGN_OR_RETURN(
      Descriptor file,
      Descriptor::FromCall(open(path.c_str(), flags, 0666),
                           "create the trace " + Quoted(path)));
  return TraceFile(path, std::move(file), is_stream);
}

absl::StatusOr<TraceFile> TraceFile::Create(const std::string& path) {
  PCOMM_ASSIGN_OR_RETURN(TraceFile trace, OpenPath(path));
  PCOMM_RETURN_IF_ERROR(trace.is_stream_
                            ? trace.WriteHeader({kAnyJob, Nanos::zero()})
                            : trace.Replace(kAnyJob));
  return trace;
}

absl::Status TraceFile::Finish() {
  if (is_stream_) return Write(0, kLastLine);
  PCOMM_RETURN_IF_ERROR(Append(""));  // A rank may have died as it wrote.
  return WriteHeader({kNoJob, origin_});
}

absl::StatusOr<TraceFile> TraceFile::Open(const std::string& path,
                                          uint64_t job) {
  PCOMM_ASSIGN_OR_RETURN(TraceFile trace, OpenPath(path));
  const bool goes_on = FirstJobIn(path, job) != job && !trace.is_stream_;
  PCOMM_RETURN_IF_ERROR(trace.WhileLocked([&] {
    const std::optional<Header> header =
        goes_on ? trace.ReadHeader() : std::nullopt;
    return header && header->job != kAnyJob
               ? trace.WriteHeader({job, header->origin})
               : absl::OkStatus();
  }));
  return trace;
}

absl::Status TraceFile::Begin(uint64_t job) {
  if (is_stream_) return absl::OkStatus();
  return WhileLocked([&] {
    const std::optional<Header> header = ReadHeader();
    if (!header || (header->job != job && header->job != kAnyJob)) {
      return Replace(job);
    }
    origin_ = header->origin;
    return absl::OkStatus();
  });
}

Nanos TraceFile::Now() const {
  // With no origin to agree on, the time since the host booted is the shortest.
  return is_stream_ ? std::chrono::steady_clock::now().time_since_epoch()
                    : WallTime() - origin_;
}

absl::Status TraceFile::Append(std::string_view events) {
  return WhileLocked([&] {
    if (is_stream_) return Write(0, events);
    const off_t end = FindEndOfEvents();
    const std::string text = absl::StrCat(events, kLastLine);
    absl::Status written = Write(end, text);
    // On a full disk, the file keeps what it had.
    if (!written.ok()) Write(end, kLastLine).IgnoreError();
    const off_t size = end + std::ssize(written.ok() ? text : kLastLine);
    if (ftruncate(file_.get(), size) == 0) return written;
    return SystemError("write the trace " + Quoted(path_));
  });
}

absl::Status TraceFile::WhileLocked(absl::FunctionRef<absl::Status()> body) {
  // This kind of lock also holds between threads, and on network file systems.
  struct flock whole{};
  whole.l_type = F_WRLCK;
  while (fcntl(file_.get(), F_OFD_SETLKW, &whole) != 0) {
    if (errno != EINTR) return SystemError("lock the trace " + Quoted(path_));
  }
  absl::Status status = body();
  whole.l_type = F_UNLCK;
  fcntl(file_.get(), F_OFD_SETLK, &whole);
  return status;
}

std::optional<TraceFile::Header> TraceFile::ReadHeader() const {
  std::string line = FirstLine(kAnyJob, Nanos::zero());
  if (pread(file_.get(), line.data(), line.size(), 0) != std::ssize(line)) {
    return std::nullopt;
  }
  constexpr size_t kJobAt = 9;
  constexpr size_t kOriginAt = 13;
  const std::vector<std::string_view> parts = absl::StrSplit(line, '"');
  uint64_t job = 0;
  int64_t origin = 0;
  if (parts.size() <= kOriginAt || !absl::SimpleAtoi(parts[kJobAt], &job) ||
      !absl::SimpleAtoi(parts[kOriginAt], &origin) || origin < 0 ||
      line != FirstLine(job, Nanos(origin))) {
    return std::nullopt;
  }
  return Header{job, Nanos(origin)};
}

absl::Status TraceFile::WriteHeader(const Header& header) {
  return Write(0, FirstLine(header.job, header.origin));
}

absl::Status TraceFile::Replace(uint64_t job) {
  if (ftruncate(file_.get(), 0) != 0) {
    return SystemError("empty the trace " + Quoted(path_));
  }
  origin_ = WallTime();
  return Write(0, absl::StrCat(FirstLine(job, origin_), kLastLine));
}

off_t TraceFile::FindEndOfEvents() const {
  // The file ends with the last line, or else with a line that was cut short.
  char bytes[512];
  off_t end = lseek(file_.get(), 0, SEEK_END);
  for (bool is_tail = true; end > 0; is_tail = false) {
    const off_t start = std::max<off_t>(end - std::ssize(bytes), 0);
    if (pread(file_.get(), bytes, end - start, start) != end - start) break;
    const std::string_view text(bytes, end - start);
    if (is_tail && text.ends_with(kLastLine))
      return end - std::ssize(kLastLine);
    if (const size_t newline = text.rfind('\n'); newline != text.npos) {
      return start + static_cast<off_t>(newline) + 1;
    }
    end = start;
  }
  return std::max<off_t>(end, 0);
}

absl::Status TraceFile::Write(off_t offset, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written =
        is_stream_ ? write(file_.get(), text.data(), text.size())
                   : pwrite(file_.get(), text.data(), text.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return SystemError("write the trace " + Quoted(path_));
    text.remove_prefix(written);
    offset += written;
  }
  return absl::OkStatus();
}

}  // namespace pcomm::internal
