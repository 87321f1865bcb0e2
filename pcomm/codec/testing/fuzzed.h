// Turns a fuzzer's bytes into a stream's options and messages.

#ifndef PCOMM_CODEC_TESTING_FUZZED_H_
#define PCOMM_CODEC_TESTING_FUZZED_H_

#include <cstddef>
#include <cstdint>

#include "pcomm/codec/options.h"
#include "pcomm/codec/testing/simd_target.h"
#include "pcomm/codec/testing/streams.h"
#include "pcomm/codec/testing/synthetic.h"
#include "testing/fuzz/input.h"

namespace pcomm::codec {

inline int64_t FuzzedTarget(FuzzInput& input) {
  return SimdTargets()[input.Any<uint8_t>() % SimdTargets().size()];
}

inline Options FuzzedOptions(FuzzInput& input) {
  Options options = {.type = input.OneOf(kElementTypes),
                     .mode = input.OneOf(kModes)};
  options.max_message_bytes =
      ElementBytes(options.type) * input.Between<size_t>(1, 700);
  options.max_history_bytes =
      HistoryBytes({.mode = Mode::kDeltaLz4,
                    .max_message_bytes = options.max_message_bytes}) *
      (8 - input.Between<size_t>(0, 7));
  return options;
}

// Overwrites a stretch of `bytes` with the input's.
inline void Scribble(FuzzInput& input, Message& bytes) {
  if (bytes.empty()) return;
  const auto at = input.Between<size_t>(0, bytes.size() - 1);
  input.Fill(&bytes[at], input.Between<size_t>(0, bytes.size() - at));
}

// At least one. They start from a pattern, since the predictor would decline
// nearly all that a fuzzer makes unaided.
inline Messages FuzzedMessages(FuzzInput& input, const Options& options) {
  const size_t size = ElementBytes(options.type);
  const size_t elements = options.max_message_bytes / size;
  const Pattern pattern = input.OneOf(kPatterns);
  Messages messages =
      Synthesize(pattern, options.type, elements, input.Between<size_t>(1, 12));
  for (Message& message : messages) {
    const auto change = input.Any<uint8_t>() % 8;
    if (change == 1) {
      message.resize(size * input.Between<size_t>(0, elements));
      message.shrink_to_fit();
    }
    if (change == 2) Scribble(input, message);
    if (change == 3) message = messages.front();
  }
  return messages;
}

}  // namespace pcomm::codec

#endif  // PCOMM_CODEC_TESTING_FUZZED_H_
