// Packs the differences between a message and its prediction, and back.
//
// Each group of 8 residuals has one width in bits. Element k of every group
// goes to bit stream k, and the streams are stored interleaved, a word of each
// to a row. All 8 are then always at the same bit, so a vector of any length
// packs them with plain shifts, and writes the same bytes.

#ifndef PCOMM_CODEC_INTERNAL_RESIDUALS_H_
#define PCOMM_CODEC_INTERNAL_RESIDUALS_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "pcomm/codec/element_type.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/model.h"

namespace pcomm::codec::internal {

inline constexpr size_t kGroupElements = 8;

// The length of the packed residuals whose groups' widths add up to `bits`.
constexpr size_t PackedBytes(size_t bits) {
  return kGroupElements * DivideRoundingUp(bits, 8);
}

// `type` has a predictor, and `past` has at least model.order messages. Using
// it needs the default floating-point environment.
struct Prediction {
  ElementType type;
  Model model;
  Past past;
};

// Sets each group's entry in `widths`, and returns the length written to `out`,
// or nothing if that is too short.
std::optional<size_t> PackResiduals(const Prediction& prediction, Bytes message,
                                    uint8_t* widths, MutableBytes out);

// No width exceeds the element's, and `packed` is as long as they imply.
void UnpackResiduals(const Prediction& prediction, const uint8_t* widths,
                     Bytes packed, MutableBytes message);

}  // namespace pcomm::codec::internal

#endif  // PCOMM_CODEC_INTERNAL_RESIDUALS_H_
