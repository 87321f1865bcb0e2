// Whatever is encoded comes back, and any two SIMD targets agree on the frames.

#include <cstddef>
#include <cstdint>

#include "absl/log/check.h"
#include "pcomm/codec/encoder.h"
#include "pcomm/codec/testing/fuzzed.h"
#include "pcomm/codec/testing/simd_target.h"
#include "pcomm/codec/testing/streams.h"
#include "pcomm/codec/testing/synthetic.h"
#include "testing/fuzz/input.h"

namespace pcomm::codec {
namespace {

// Bit i of each mask applies to message i.
Frames Encode(const Options& options, const Messages& messages, unsigned keys,
              unsigned raws) {
  Encoder encoder = Encoder::Create(options).value();
  Frames frames;
  for (size_t i = 0; i < messages.size(); ++i) {
    if ((keys >> i & 1) != 0) encoder.RequestKeyFrame();
    frames.push_back(EncodeOne(encoder, messages[i], (raws >> i & 1) != 0));
  }
  return frames;
}

void Fuzz(FuzzInput input) {
  const int64_t writer = FuzzedTarget(input);
  const int64_t reader = FuzzedTarget(input);
  const Options options = FuzzedOptions(input);
  const Messages messages = FuzzedMessages(input, options);
  const auto keys = input.Any<uint16_t>();
  const auto raws = input.Any<uint16_t>();
  const Frames frames = [&] {
    const ScopedSimdTarget scope(writer);
    return Encode(options, messages, keys, raws);
  }();
  const ScopedSimdTarget scope(reader);
  CHECK(DecodeAll(options, frames) == messages);
  CHECK(Encode(options, messages, keys, raws) == frames);
}

}  // namespace
}  // namespace pcomm::codec

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  pcomm::codec::Fuzz({data, size});
  return 0;
}
