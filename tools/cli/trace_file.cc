#include "tools/cli/trace_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::cli {

absl::StatusOr<TraceFile> TraceFile::Create(const std::string& path) {
  PCOMM_ASSIGN_OR_RETURN(
      internal::Descriptor file,
      internal::Descriptor::FromCall(
          open(path.c_str(),
               O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666),
          "create " + internal::Quoted(path)));
  // A rank may change its folder.
  std::error_code unused;
  TraceFile trace(std::filesystem::absolute(path, unused), std::move(file));
  PCOMM_RETURN_IF_ERROR(
      trace.Append("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"));
  return trace;
}

absl::Status TraceFile::Finish() const {
  // The last event cannot be followed by a comma.
  return Append(
      R"({"ph":"M","name":"process_labels","pid":1,"args":{"labels":"pcomm"}}]})"
      "\n");
}

absl::Status TraceFile::Append(std::string_view text) const {
  if (std::cmp_equal(write(file_.get(), text.data(), text.size()),
                     text.size())) {
    return absl::OkStatus();
  }
  return internal::SystemError("write " + internal::Quoted(path_));
}

}  // namespace pcomm::cli
