// What a channel's messages are made of, in a form that two ranks can compare.

#ifndef PCOMM_DATATYPE_MESSAGE_TYPE_H_
#define PCOMM_DATATYPE_MESSAGE_TYPE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

struct TypeShape {
  std::string name;
  uint32_t size = 0;  // 0 for no header.
  uint32_t alignment = 1;

  Extent extent() const { return {size, alignment}; }
  bool operator==(const TypeShape&) const = default;
  static auto Fields(auto& s) { return std::tie(s.name, s.size, s.alignment); }
};

struct MessageType {
  TypeShape element;
  TypeShape header;

  bool operator==(const MessageType&) const = default;
  static auto Fields(auto& s) { return std::tie(s.element, s.header); }
};

// The type that `signature`, a __PRETTY_FUNCTION__, gives for T, in a spelling
// that g++ and clang mostly share.
std::string TypeNameIn(std::string_view signature);

template <typename T>
TypeShape ShapeOf() {
  const std::string bits = std::to_string(8 * sizeof(T));
  TypeShape shape = {.name = "", .size = sizeof(T), .alignment = alignof(T)};
  // Numbers go by their representation: `long` and `long long` are one type.
  if constexpr (std::is_floating_point_v<T>) {
    shape.name = "float" + bits;
  } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool> &&
                       !std::is_same_v<T, char>) {
    shape.name = (std::is_signed_v<T> ? "int" : "uint") + bits;
  } else {
    shape.name = TypeNameIn(__PRETTY_FUNCTION__);
  }
  return shape;
}

// A shape with a number that stands for it in each tagged message.
struct ElementType {
  explicit ElementType(TypeShape of);

  TypeShape shape;
  uint32_t fingerprint;
};

// As errors name it.
std::string Describe(const TypeShape& shape);

// InvalidArgument, naming both, unless the types are equal.
absl::Status CheckSameType(const MessageType& sent,
                           const MessageType& expected);

// What ChannelOptions says of compression, as both ends need it.
struct Coding {
  bool may_pack() const {
    return checksum != 0 || compression != codec::Mode::kRaw;
  }
  bool packs_always() const {
    return checksum != 0 || (may_pack() && compression != codec::Mode::kAuto);
  }

  codec::Mode compression = codec::Mode::kRaw;
  uint8_t checksum = 0;
  codec::ElementType type = codec::ElementType::kBytes;
  uint64_t first = 0;
  uint64_t count = 0;
  uint64_t max_history_bytes = 0;
  static auto Fields(auto& s) {
    return std::tie(s.compression, s.checksum, s.type, s.first, s.count,
                    s.max_history_bytes);
  }
};

Coding CodingOf(const TypeShape& element, const ChannelOptions& options);

// InvalidArgument unless such elements can be coded so.
absl::Status CheckCoding(const TypeShape& element, const Coding& coding);

// InvalidArgument or ResourceExhausted for options that no ring can have.
absl::StatusOr<RingLayout> LayoutOf(const MessageType& type,
                                    const ChannelOptions& options);

}  // namespace pcomm::internal

#endif  // PCOMM_DATATYPE_MESSAGE_TYPE_H_
