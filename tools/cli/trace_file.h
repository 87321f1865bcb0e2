#ifndef TOOLS_CLI_TRACE_FILE_H_
#define TOOLS_CLI_TRACE_FILE_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"

namespace pcomm::cli {

// The brackets around the events that ranks append; see insight/tracer.h.
class TraceFile {
 public:
  // Replaces what is at `path`.
  static absl::StatusOr<TraceFile> Create(const std::string& path);

  // For the ranks' environment.
  std::pair<std::string, std::string> variable() const {
    return {"PCOMM_TRACE", path_};
  }

  // Call once the ranks have ended.
  absl::Status Finish() const;

 private:
  TraceFile(std::string path, internal::Descriptor file)
      : path_(std::move(path)), file_(std::move(file)) {}

  absl::Status Append(std::string_view text) const;

  std::string path_;
  internal::Descriptor file_;
};

}  // namespace pcomm::cli

#endif  // TOOLS_CLI_TRACE_FILE_H_
