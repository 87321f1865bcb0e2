#include "pcomm/channel/message_type.h"

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/options.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {
namespace {

std::string DescribeBoth(const MessageType& type) {
  return absl::StrCat(
      Describe(type.element),
      type.header.size == 0 ? "" : " with header " + Describe(type.header));
}

}  // namespace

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
  PCOMM_RETURN_IF_ERROR(
      CheckCoding(type.element, CodingOf(type.element, options)));
  const std::optional<RingLayout> layout =
      RingLayout::For({type.element.size, type.element.alignment},
                      {type.header.size, type.header.alignment},
                      options.capacity, options.depth);
  if (!layout) {
    return absl::ResourceExhaustedError(absl::StrCat(
        options.depth, " slots of ", options.capacity, " elements of ",
        type.element.size, " bytes are over a channel's limit of 1 TiB"));
  }
  return *layout;
}

}  // namespace pcomm::internal
