// After any history, any bytes are safe, and a refusal changes nothing.

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/log/check.h"
#include "pcomm/codec/decoder.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/frame_header.h"
#include "pcomm/codec/testing/fuzzed.h"
#include "pcomm/codec/testing/simd_target.h"
#include "pcomm/codec/testing/streams.h"
#include "pcomm/codec/testing/synthetic.h"
#include "testing/fuzz/input.h"

namespace pcomm::codec {
namespace {

// A plausible header in front of any payload, to get past the first checks.
Frame Forge(FuzzInput& input, const Options& options, FrameInfo info) {
  const auto method = static_cast<internal::Method>(input.Between<uint8_t>(
      0, static_cast<uint8_t>(internal::Method::kDeltaZstd)));
  const size_t size = ElementBytes(options.type);
  info.key = input.Coin();
  info.message_bytes =
      size * input.Between<size_t>(0, options.max_message_bytes / size);
  info.frame_bytes = kFrameHeaderBytes + input.size();
  Frame frame(info.frame_bytes);
  internal::WriteHeader(info, method, internal::AsBytes(std::span(frame)));
  if (input.size() > 0) {
    input.Fill(&frame[kFrameHeaderBytes], input.size());
  }
  return frame;
}

void Fuzz(FuzzInput input) {
  const ScopedSimdTarget scope(FuzzedTarget(input));
  const auto kind = input.Any<uint8_t>() % 3;
  const Options options = FuzzedOptions(input);
  const Messages messages = FuzzedMessages(input, options);
  const Frames frames = EncodeAll(options, messages);
  Decoder decoder = Decoder::Create(options).value();
  for (size_t i = 0; i + 1 < frames.size(); ++i) {
    CHECK_OK(DecodeOne(decoder, frames[i]).status());
  }

  Frame frame = frames.back();
  if (kind == 0) Scribble(input, frame);
  if (kind == 1) frame = Forge(input, options, InspectFrame(frame).value());
  if (kind == 2) {
    frame.resize(input.size());
    input.Fill(frame.data(), frame.size());
  }
  // The fuzzer can learn a checksum by watching comparisons, so a changed frame
  // may be a valid one.
  if (DecodeOne(decoder, frame).ok()) return;
  CHECK(frame != frames.back());
  CHECK(DecodeOne(decoder, frames.back()).value() == messages.back());
}

}  // namespace
}  // namespace pcomm::codec

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  pcomm::codec::Fuzz({data, size});
  return 0;
}
