#include "tools/cli/frame_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::cli {
namespace {

using internal::Descriptor;

// 0 if the name does not say.
size_t FrameBytesIn(std::string_view path) {
  const std::vector<std::string_view> parts =
      absl::StrSplit(path.substr(path.rfind('/') + 1), '.');
  size_t bytes = 0;
  return parts.size() >= 3 && absl::SimpleAtoi(parts[parts.size() - 2], &bytes)
             ? bytes
             : 0;
}

}  // namespace

absl::StatusOr<FrameFile> FrameFile::Open(const std::string& path,
                                          size_t frame_bytes) {
  const std::string name = internal::Quoted(path);
  const std::string opening = "open " + name;
  // Without O_NONBLOCK, opening a pipe waits for a writer.
  PCOMM_ASSIGN_OR_RETURN(
      const Descriptor file,
      Descriptor::FromCall(
          open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), opening));
  struct stat status = {};
  if (fstat(file.get(), &status) != 0) return internal::SystemError(opening);
  if (!S_ISREG(status.st_mode)) {
    return absl::InvalidArgumentError(name + " is not a regular file");
  }
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return absl::InvalidArgumentError(name + " is empty");
  if (frame_bytes == 0) frame_bytes = FrameBytesIn(path);
  if (frame_bytes == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("the size of the frames of ", name,
                     " is unknown; give --frame-bytes, or name the file "
                     "NAME.BYTES_PER_FRAME.TYPE"));
  }
  if (size % frame_bytes != 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " has ", size, " bytes, which is no multiple of the frame size, ",
        frame_bytes, " bytes"));
  }
  void* const address =
      mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) return internal::SystemError("map " + name);
  return FrameFile({static_cast<std::byte*>(address),
                    [size](std::byte* start) { munmap(start, size); }},
                   size / frame_bytes, frame_bytes);
}

}  // namespace pcomm::cli
