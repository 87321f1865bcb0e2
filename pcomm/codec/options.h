// The settings of a compressed stream. Give both ends the same ones.
//
//   pcomm::codec::Options options = {
//       .type = pcomm::codec::ElementType::kFloat64,
//       .max_message_bytes = 3 * max_atoms * sizeof(double),
//       .max_history_bytes = 64 << 20,
//   };
//   budget += pcomm::codec::HistoryBytes(options);

#ifndef PCOMM_CODEC_OPTIONS_H_
#define PCOMM_CODEC_OPTIONS_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

#include "absl/status/statusor.h"
#include "pcomm/codec/element_type.h"  // IWYU pragma: export
#include "pcomm/codec/mode.h"          // IWYU pragma: export

namespace pcomm::codec {

// The largest value of Options::max_message_bytes.
inline constexpr size_t kMessageBytesLimit = size_t{1} << 30;

struct Options {
  ElementType type = ElementType::kBytes;

  // To a decoder this says only how much history to keep. One with kAuto reads
  // the streams of every mode.
  Mode mode = Mode::kAuto;

  // The longest message, from 1 to kMessageBytesLimit. Required. Each end
  // reserves its history and one work buffer of this size when it is created.
  size_t max_message_bytes = 0;

  // Bounds the earlier messages that each end keeps. With less room than it
  // could use, the predictor looks less far back and compresses less.
  size_t max_history_bytes = std::numeric_limits<size_t>::max();

  // A decoder refuses frames with any other id. Without distinct ids, another
  // stream's key frame cannot be told from this stream's.
  uint32_t stream_id = 0;
};

// The history that each end keeps under `options`: room for up to 8 messages,
// and never more than options.max_history_bytes. With that bound left at its
// default, this is all that the mode can use. Zero for invalid options.
size_t HistoryBytes(const Options& options);

// Names such as "f64" and "delta-zstd".
std::string_view ElementTypeName(ElementType type);
std::string_view ModeName(Mode mode);

// Read those names, and the usual others ("double", "uint8", "bf16"), ignoring
// case, spaces, '-' and '_'. The error lists the choices.
absl::StatusOr<ElementType> ParseElementType(std::string_view name);
absl::StatusOr<Mode> ParseMode(std::string_view name);

}  // namespace pcomm::codec

#endif  // PCOMM_CODEC_OPTIONS_H_
