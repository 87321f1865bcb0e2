// The methods that end in lz4 or zstd.

#ifndef PCOMM_CODEC_INTERNAL_LIBRARY_CODER_H_
#define PCOMM_CODEC_INTERNAL_LIBRARY_CODER_H_

#include <cstddef>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/frame_header.h"
#include "zstd.h"

namespace pcomm::codec::internal {

// In both calls `message` is not empty, `scratch` is at least as long, and a
// delta method needs `past[0]`.
class LibraryCoder {
 public:
  explicit LibraryCoder(size_t element_bytes) : element_bytes_(element_bytes) {}

  // Returns the payload's length, or nothing if it does not fit in `out` or the
  // library has no memory. The message can go raw in either case.
  std::optional<size_t> Compress(Method method, Bytes message, Past past,
                                 MutableBytes scratch, MutableBytes out);

  // Fails unless `payload` expands to exactly message.size() bytes.
  absl::Status Decompress(Method method, Bytes payload, Past past,
                          MutableBytes scratch, MutableBytes message);

 private:
  struct FreeContext {
    void operator()(ZSTD_CCtx* context) const { ZSTD_freeCCtx(context); }
    void operator()(ZSTD_DCtx* context) const { ZSTD_freeDCtx(context); }
  };

  std::optional<size_t> CompressZstd(Bytes in, size_t parts, MutableBytes out);
  absl::Status DecompressZstd(Bytes payload, MutableBytes out);

  size_t element_bytes_;
  std::unique_ptr<ZSTD_CCtx, FreeContext> compressor_;
  std::unique_ptr<ZSTD_DCtx, FreeContext> decompressor_;
};

}  // namespace pcomm::codec::internal

#endif  // PCOMM_CODEC_INTERNAL_LIBRARY_CODER_H_
