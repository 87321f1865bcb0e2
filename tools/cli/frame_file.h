#ifndef PCOMM_TOOLS_CLI_FRAME_FILE_H_
#define PCOMM_TOOLS_CLI_FRAME_FILE_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace pcomm::cli {

// A file of equal frames with nothing between them, mapped for reading.
class FrameFile {
 public:
  // A `frame_bytes` of 0 is taken from a name like NAME.BYTES_PER_FRAME.TYPE.
  static absl::StatusOr<FrameFile> Open(const std::string& path,
                                        size_t frame_bytes);

  size_t frames() const { return frames_; }
  size_t frame_bytes() const { return frame_bytes_; }
  std::span<const std::byte> frame(size_t index) const {
    return {mapping_.get() + index * frame_bytes_, frame_bytes_};
  }

 private:
  FrameFile(std::shared_ptr<std::byte> mapping, size_t frames,
            size_t frame_bytes)
      : mapping_(std::move(mapping)),
        frames_(frames),
        frame_bytes_(frame_bytes) {}

  std::shared_ptr<std::byte> mapping_;
  size_t frames_;
  size_t frame_bytes_;
};

}  // namespace pcomm::cli

#endif  // PCOMM_TOOLS_CLI_FRAME_FILE_H_
