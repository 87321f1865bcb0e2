// The recipes of the streams in testdata/. Users store frames, so every release
// must decode those files: add streams, but never rewrite one.

#ifndef PCOMM_CODEC_TESTING_GOLDEN_H_
#define PCOMM_CODEC_TESTING_GOLDEN_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "pcomm/codec/encoder.h"
#include "pcomm/codec/testing/streams.h"
#include "pcomm/codec/testing/synthetic.h"

namespace pcomm::codec {

struct GoldenStream {
  // No multiple of a group, and enough for two blocks of widths.
  static constexpr size_t kElements = 267;

  // From the root of the repository.
  std::string path() const {
    return "pcomm/codec/testdata/" + std::string(name) + ".frames";
  }

  Options options() const {
    return {.type = type,
            .mode = mode,
            .max_message_bytes = kElements * ElementBytes(type),
            .stream_id = 0x01020304};
  }

  // A steady run, then a repeat, a shorter message and an empty one.
  Messages messages() const {
    Messages all = Synthesize(pattern, type, kElements, 17);
    all[11] = all[10];
    all[12].resize(100 * ElementBytes(type));
    all[14].clear();
    return all;
  }

  // The last two start afresh.
  Frames Encode() const {
    Encoder encoder = Encoder::Create(options()).value();
    Frames frames;
    for (const Message& message : messages()) {
      if (frames.size() == 15) encoder.RequestKeyFrame();
      frames.push_back(EncodeOne(encoder, message));
    }
    return frames;
  }

  std::string_view name;
  ElementType type;
  Mode mode;
  Pattern pattern;
};

inline constexpr GoldenStream kGoldenStreams[] = {
    {"predict_f32_special", ElementType::kFloat32, Mode::kPredict,
     Pattern::kSpecial},
    {"predict_f64_smooth", ElementType::kFloat64, Mode::kPredict,
     Pattern::kSmooth},
    {"predict_f64_special", ElementType::kFloat64, Mode::kPredict,
     Pattern::kSpecial},
    {"predict_f32_smooth", ElementType::kFloat32, Mode::kPredict,
     Pattern::kSmooth},
    {"predict_f32_tiny", ElementType::kFloat32, Mode::kPredict, Pattern::kTiny},
    {"predict_i64_still", ElementType::kInt64, Mode::kPredict,
     Pattern::kMostlyStill},
    {"predict_i32_smooth", ElementType::kInt32, Mode::kPredict,
     Pattern::kSmooth},
    {"predict_i16_smooth", ElementType::kInt16, Mode::kPredict,
     Pattern::kSmooth},
    {"predict_i8_smooth", ElementType::kInt8, Mode::kPredict, Pattern::kSmooth},
    {"lz4_bytes_tiled", ElementType::kBytes, Mode::kLz4, Pattern::kTiled},
    {"zstd_f16_tiled", ElementType::kFloat16, Mode::kZstd, Pattern::kTiled},
    {"delta_lz4_i32_tiled", ElementType::kInt32, Mode::kDeltaLz4,
     Pattern::kTiled},
    {"delta_zstd_f64_tiled", ElementType::kFloat64, Mode::kDeltaZstd,
     Pattern::kTiled},
};

}  // namespace pcomm::codec

#endif  // PCOMM_CODEC_TESTING_GOLDEN_H_
