// Makes sequences of messages for tests. It does no arithmetic that rounds, so
// every compiler and floating-point mode gives the same bytes. The golden
// streams hold these bytes: add patterns, but change none.

#ifndef PCOMM_CODEC_TESTING_SYNTHETIC_H_
#define PCOMM_CODEC_TESTING_SYNTHETIC_H_

#include <cstddef>
#include <vector>

#include "pcomm/codec/element_type.h"

namespace pcomm::codec {

using Message = std::vector<std::byte>;
using Messages = std::vector<Message>;

enum class Pattern {
  // Every element oscillates at a frequency of its own.
  kSmooth,
  // Smooth, among NaNs with payloads, infinities, zeros and extremes.
  kSpecial,
  // Smooth bit patterns so small that, as floats, they are denormal.
  kTiny,
  // Random bytes.
  kRandom,
  // Values of one magnitude that owe nothing to the message before.
  kNoise,
  // Random bytes, of which one element in each message changes.
  kMostlyStill,
  // The same 37 fresh random elements over and over.
  kTiled,
};

inline constexpr Pattern kPatterns[] = {
    Pattern::kSmooth, Pattern::kSpecial,     Pattern::kTiny, Pattern::kRandom,
    Pattern::kNoise,  Pattern::kMostlyStill, Pattern::kTiled};

inline constexpr ElementType kElementTypes[] = {
    ElementType::kBytes,   ElementType::kInt8,   ElementType::kInt16,
    ElementType::kInt32,   ElementType::kInt64,  ElementType::kFloat16,
    ElementType::kFloat32, ElementType::kFloat64};

// `steps` messages of `elements` each.
Messages Synthesize(Pattern pattern, ElementType type, size_t elements,
                    size_t steps);

}  // namespace pcomm::codec

#endif  // PCOMM_CODEC_TESTING_SYNTHETIC_H_
