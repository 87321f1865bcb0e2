#include "pcomm/channel/compression/coding.h"

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "pcomm/base/options.h"
#include "pcomm/datatype/element_type.h"

namespace pcomm::internal {

codec::ElementType CodecTypeOf(const TypeShape& element) {
  using enum codec::ElementType;
  constexpr std::pair<std::string_view, codec::ElementType> kNumbers[] = {
      {"int8", kInt8},      {"int16", kInt16},     {"int32", kInt32},
      {"int64", kInt64},    {"float16", kFloat16}, {"float32", kFloat32},
      {"float64", kFloat64}};
  for (const auto& [name, type] : kNumbers) {
    if (absl::StripPrefix(element.name, "u") == name &&
        element.size == codec::ElementBytes(type)) {
      return type;
    }
  }
  return kBytes;
}

Coding CodingOf(const TypeShape& element, const ChannelOptions& options) {
  const CompressionOptions& details = options.compression_options;
  return {options.compression,
          static_cast<uint8_t>(options.checksum),
          details.type.value_or(CodecTypeOf(element)),
          details.first,
          details.count,
          details.max_history_bytes};
}

absl::Status CheckCoding(const TypeShape& element, const Coding& coding) {
  const size_t size = codec::ElementBytes(coding.type);
  if (coding.compression > codec::Mode::kPredict || size == 0) {
    return absl::InvalidArgumentError(
        "the compression, or the type to compress, is no enumerator");
  }
  if (element.size % size == 0 || element.size == 1) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(Describe(element), " cannot be compressed as numbers of ",
                   size, " bytes"));
}

}  // namespace pcomm::internal
