// Turns an Encoder's frames back into its messages, bit for bit.
//
//   absl::StatusOr<Decoder> decoder = Decoder::Create(
//       {.type = ElementType::kFloat64, .max_message_bytes = bytes});
//   if (!decoder.ok()) return decoder.status();
//   while (Receive(frame)) {
//     absl::StatusOr<size_t> size =
//         decoder->Decode(frame, std::as_writable_bytes(std::span(positions)));
//     if (!size.ok()) return size.status();
//     Use(std::span(positions).first(*size / sizeof(double)));
//   }
//
// Any bytes are safe to decode. The checksum catches accidents; it does not
// authenticate the sender.

#ifndef PCOMM_CODEC_DECODER_H_
#define PCOMM_CODEC_DECODER_H_

#include <cstddef>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "pcomm/codec/frame.h"    // IWYU pragma: export
#include "pcomm/codec/options.h"  // IWYU pragma: export

namespace pcomm::codec {

// Follows one encoder. Thread-compatible. A moved-from decoder fails with
// FailedPrecondition.
class Decoder {
 public:
  // `options` has the encoder's type and stream_id, and room for its messages
  // and its history. Reserves memory so that decoding allocates nothing, except
  // for one zstd context when a frame first needs it. Fails with
  // InvalidArgument, or ResourceExhausted if memory is short.
  static absl::StatusOr<Decoder> Create(const Options& options);

  Decoder(Decoder&&) noexcept;
  Decoder& operator=(Decoder&&) noexcept;
  ~Decoder();

  // Decodes exactly one frame to the front of `message` and returns the
  // message's length. The two do not overlap, and need no alignment. The frame
  // is the next of the stream, or a key frame that is not behind it.
  //
  //   DataLoss            The frame is damaged or cut, or frames were lost.
  //   AlreadyExists       The stream is already past this frame.
  //   FailedPrecondition  It has another type or stream_id, or no key frame
  //                       has come yet.
  //   ResourceExhausted   It needs more than max_message_bytes, or more history
  //                       than this decoder keeps.
  //   InvalidArgument     `message` is too short, or overlaps `frame`.
  //   Unimplemented       It has a later format version.
  //
  // A failure leaves `message` unspecified and the decoder as it was, so the
  // right frame, or a later key frame, still decodes.
  absl::StatusOr<size_t> Decode(std::span<const std::byte> frame,
                                std::span<std::byte> message);

 private:
  class Impl;
  explicit Decoder(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace pcomm::codec

#endif  // PCOMM_CODEC_DECODER_H_
