#include "pcomm/engine/message_type.h"

#include <utility>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/wire.h"

namespace pcomm::internal {
namespace {

constexpr size_t kMaxTypeName = 512;

std::string DescribeBoth(const MessageType& type) {
  return absl::StrCat(
      Describe(type.element),
      type.header.size == 0 ? "" : " with header " + Describe(type.header));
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

absl::StatusOr<RingLayout> LayoutOf(const MessageType& type,
                                    const ChannelOptions& options) {
  if (options.depth < 1 || options.depth > static_cast<int>(kMaxDepth)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the depth is ", options.depth, ", but must be from 1 to ", kMaxDepth));
  }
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
