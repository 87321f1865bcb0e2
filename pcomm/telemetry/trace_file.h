// A trace is one file in Chrome's JSON format, to which all ranks append:
//
//   {"displayTimeUnit":"ns","otherData":{"job":..,"origin":..},"traceEvents":[
//   EVENT,
//   EVENT,
//   LAST_EVENT]}
//
// A writer locks the file and overwrites the last line, which it then writes
// again. So the file is whole however the job ends, and no launcher has to
// help. `job` tells a rank whether the file is its job's or an old one, and all
// ranks count their time from `origin`.

#ifndef PCOMM_TELEMETRY_TRACE_FILE_H_
#define PCOMM_TELEMETRY_TRACE_FILE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/platform.h"

namespace pcomm::internal {

class TraceFile {
 public:
  // For a launcher. Replaces the file, which then takes all jobs until Finish.
  static absl::StatusOr<TraceFile> Create(const std::string& path);
  absl::Status Finish();

  // For a rank, which calls Begin once all ranks have opened the file. Its job
  // replaces what the file holds, unless a launcher has made that, or one of
  // the ranks has written to it in an earlier job.
  static absl::StatusOr<TraceFile> Open(const std::string& path, uint64_t job);
  absl::Status Begin(uint64_t job);

  // Returns the time since the trace began. Hosts agree on it as well as their
  // clocks do.
  Nanos Now() const;

  // Each of the events is a line that ends with a comma.
  absl::Status Append(std::string_view events);

 private:
  struct Header {
    uint64_t job;
    Nanos origin;
  };

  TraceFile(std::string path, Descriptor file, bool is_stream)
      : path_(std::move(path)), file_(std::move(file)), is_stream_(is_stream) {}

  static absl::StatusOr<TraceFile> OpenPath(const std::string& path);

  absl::Status WhileLocked(absl::FunctionRef<absl::Status()> body);
  std::optional<Header> ReadHeader() const;
  absl::Status WriteHeader(const Header& header);
  absl::Status Replace(uint64_t job);
  // Returns where the last whole event ends.
  off_t FindEndOfEvents() const;
  absl::Status Write(off_t offset, std::string_view text);

  std::string path_;
  Descriptor file_;
  // A pipe or a device cannot be read back, so its launcher writes both ends.
  bool is_stream_;
  Nanos origin_ = Nanos::zero();
};

}  // namespace pcomm::internal

#endif  // PCOMM_TELEMETRY_TRACE_FILE_H_
