#include "pcomm/datatype/message_type.h"

#include <utility>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"

namespace pcomm::internal {
namespace {

constexpr size_t kMaxTypeName = 512;

std::string DescribeBoth(const MessageType& type) {
  return absl::StrCat(
      Describe(type.element),
      type.header.size == 0 ? "" : " with header " + Describe(type.header));
}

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

}  // namespace

ElementType::ElementType(TypeShape of)
    : shape(std::move(of)), fingerprint(absl::ComputeCrc32c(ToWire(shape))) {}

std::string Describe(const TypeShape& shape) {
  return absl::StrCat(Quoted(shape.name), " (", shape.size, " bytes)");
}

std::string TypeNameIn(std::string_view signature) {
  constexpr std::string_view kMarker = "T = ";
  signature.remove_prefix(signature.find(kMarker) + kMarker.size());
  return absl::StrReplaceAll(absl::StripSuffix(signature, "]"),
                             {{"{anonymous}::", ""},
                              {"(anonymous namespace)::", ""},
                              {" >", ">"}})
      .substr(0, kMaxTypeName);
}

absl::Status CheckSameType(const MessageType& sent,
                           const MessageType& expected) {
  if (sent == expected) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the sender's type is ", DescribeBoth(sent), ", but the receiver's is ",
      DescribeBoth(expected), "; open both ends with the same types"));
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

absl::StatusOr<RingLayout> LayoutOf(const MessageType& type,
                                    const ChannelOptions& options) {
  if (options.depth < 1 || options.depth > static_cast<int>(kMaxDepth)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the depth is ", options.depth, ", but must be from 1 to ", kMaxDepth));
  }
  PCOMM_RETURN_IF_ERROR(
      CheckCoding(type.element, CodingOf(type.element, options)));
  const std::optional<RingLayout> layout =
      RingLayout::For(type.element.extent(), type.header.extent(),
                      options.capacity, options.depth);
  if (!layout) {
    return absl::ResourceExhaustedError(absl::StrCat(
        options.depth, " slots of ", options.capacity, " elements of ",
        type.element.size, " bytes are over a channel's limit of 1 TiB"));
  }
  return *layout;
}

}  // namespace pcomm::internal
