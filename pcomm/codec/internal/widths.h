// Codes the groups' bit widths in about half a byte each, and runs of zero
// widths in almost nothing. docs/codec_format.md gives the layout.

#ifndef PCOMM_CODEC_INTERNAL_WIDTHS_H_
#define PCOMM_CODEC_INTERNAL_WIDTHS_H_

#include <cstddef>
#include <optional>

#include "pcomm/codec/internal/bytes.h"

namespace pcomm::codec::internal {

// Returns the length written, or nothing if `out` is too short. No width
// exceeds 64.
std::optional<size_t> EncodeWidths(Bytes widths, MutableBytes out);

// Fills `widths` and returns their sum, or nothing unless `coded` holds exactly
// that many, none above `max_width`.
std::optional<size_t> DecodeWidths(Bytes coded, size_t max_width,
                                   MutableBytes widths);

}  // namespace pcomm::codec::internal

#endif  // PCOMM_CODEC_INTERNAL_WIDTHS_H_
