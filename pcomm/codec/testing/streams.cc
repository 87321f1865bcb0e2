#include "pcomm/codec/testing/streams.h"

#include <cstddef>
#include <utility>

#include "absl/status/statusor.h"
#include "pcomm/codec/decoder.h"
#include "pcomm/codec/encoder.h"
#include "pcomm/codec/testing/synthetic.h"

namespace pcomm::codec {

Frame EncodeOne(Encoder& encoder, const Message& message, bool raw) {
  Frame frame(MaxFrameBytes(message.size()));
  frame.resize(
      (raw ? encoder.EncodeRaw(message, frame) : encoder.Encode(message, frame))
          .value());
  frame.shrink_to_fit();
  return frame;
}

Frames EncodeAll(const Options& options, const Messages& messages) {
  Encoder encoder = Encoder::Create(options).value();
  Frames frames;
  for (const Message& message : messages) {
    frames.push_back(EncodeOne(encoder, message));
  }
  return frames;
}

absl::StatusOr<Message> DecodeOne(Decoder& decoder, const Frame& frame) {
  // A damaged frame may claim far more than any test's message.
  constexpr size_t kLongestMessage = 1 << 18;
  const size_t claimed =
      InspectFrame(frame).value_or(FrameInfo()).message_bytes;
  Message message(claimed <= kLongestMessage ? claimed : 0);
  const absl::StatusOr<size_t> bytes = decoder.Decode(frame, message);
  if (!bytes.ok()) return bytes.status();
  message.resize(*bytes);
  return message;
}

Messages DecodeAll(const Options& options, const Frames& frames) {
  Decoder decoder = Decoder::Create(options).value();
  Messages messages;
  for (const Frame& frame : frames) {
    absl::StatusOr<Message> message = DecodeOne(decoder, frame);
    if (!message.ok()) break;
    messages.push_back(*std::move(message));
  }
  return messages;
}

size_t TotalBytes(const Frames& frames) {
  size_t total = 0;
  for (const Frame& frame : frames) total += frame.size();
  return total;
}

}  // namespace pcomm::codec
