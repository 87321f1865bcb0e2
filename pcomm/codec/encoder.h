// Compresses a sequence of messages that resemble one another, losslessly.
//
//   absl::StatusOr<Encoder> encoder = Encoder::Create(
//       {.type = ElementType::kFloat64, .max_message_bytes = bytes});
//   if (!encoder.ok()) return encoder.status();
//   std::vector<std::byte> frame(MaxFrameBytes(bytes));
//   while (Step(positions)) {
//     absl::StatusOr<size_t> size =
//         encoder->Encode(std::as_bytes(std::span(positions)), frame);
//     if (!size.ok()) return size.status();
//     Send(std::span(frame).first(*size));
//   }
//
// A Decoder must see every frame, in order, from a key frame on. The frames
// depend on the options, the calls and the versions of pcomm, lz4 and zstd, but
// not on the processor, the compiler's flags or the floating-point environment.

#ifndef PCOMM_CODEC_ENCODER_H_
#define PCOMM_CODEC_ENCODER_H_

#include <cstddef>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "pcomm/codec/frame.h"    // IWYU pragma: export
#include "pcomm/codec/options.h"  // IWYU pragma: export

namespace pcomm::codec {

// Thread-compatible. A moved-from encoder fails with FailedPrecondition.
class Encoder {
 public:
  // Reserves the history and the work buffer, so that encoding allocates
  // nothing, except that zstd fits its workspace to the messages it meets.
  // Fails with InvalidArgument, or ResourceExhausted if memory is short.
  static absl::StatusOr<Encoder> Create(const Options& options);

  Encoder(Encoder&&) noexcept;
  Encoder& operator=(Encoder&&) noexcept;
  ~Encoder();

  // Writes the next frame to the front of `frame` and returns its length.
  //
  // `message` is a whole number of elements, from none up to max_message_bytes,
  // and may differ in length from the last. `frame` has room for
  // MaxFrameBytes(message.size()) and does not overlap it. Neither needs any
  // alignment. Otherwise fails with InvalidArgument and changes nothing.
  absl::StatusOr<size_t> Encode(std::span<const std::byte> message,
                                std::span<std::byte> frame);

  // Like Encode, but only checksums and copies. The message still enters the
  // history, so that the next ones compress as well as ever.
  absl::StatusOr<size_t> EncodeRaw(std::span<const std::byte> message,
                                   std::span<std::byte> frame);

  // Makes the next frame a key frame, as the first one is: it needs no earlier
  // frame, so a decoder can join there, or resume after a loss. Compression
  // takes up to 8 messages to recover.
  void RequestKeyFrame();

 private:
  class Impl;
  explicit Encoder(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace pcomm::codec

#endif  // PCOMM_CODEC_ENCODER_H_
