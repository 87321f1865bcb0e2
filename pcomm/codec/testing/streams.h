// Encodes and decodes whole vectors for tests. Every buffer has exactly the
// length that the codec asks for, so that a sanitizer sees any overrun. Calls
// that return no status abort if the codec fails.

#ifndef PCOMM_CODEC_TESTING_STREAMS_H_
#define PCOMM_CODEC_TESTING_STREAMS_H_

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/codec/decoder.h"
#include "pcomm/codec/encoder.h"
#include "pcomm/codec/testing/synthetic.h"

namespace pcomm::codec {

inline constexpr Mode kModes[] = {
    Mode::kAuto,     Mode::kRaw,       Mode::kLz4,    Mode::kZstd,
    Mode::kDeltaLz4, Mode::kDeltaZstd, Mode::kPredict};

using Frame = std::vector<std::byte>;
using Frames = std::vector<Frame>;

Frame EncodeOne(Encoder& encoder, const Message& message, bool raw = false);
Frames EncodeAll(const Options& options, const Messages& messages);

absl::StatusOr<Message> DecodeOne(Decoder& decoder, const Frame& frame);

// Stops at the first frame that fails.
Messages DecodeAll(const Options& options, const Frames& frames);

size_t TotalBytes(const Frames& frames);

}  // namespace pcomm::codec

#endif  // PCOMM_CODEC_TESTING_STREAMS_H_
