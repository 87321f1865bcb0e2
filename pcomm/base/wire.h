// Turns structs into bytes and back. A struct lists its fields:
//
//   struct Credit {
//     uint64_t ring;
//     uint32_t slot;
//     static auto Fields(auto& s) { return std::tie(s.ring, s.slot); }
//   };
//
// Integers and enums are fixed-width and little-endian, a string or vector
// follows its 32-bit length, and a variant follows its 8-bit index. A decoded
// enum may hold any value of its underlying type. A decoded string_view points
// into the input.

#ifndef PCOMM_BASE_WIRE_H_
#define PCOMM_BASE_WIRE_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

namespace pcomm::internal {

static_assert(std::endian::native == std::endian::little);

// Not bool, which has bit patterns that are not values.
template <typename T>
concept WireScalar =
    (std::is_integral_v<T> && !std::is_same_v<T, bool>) || std::is_enum_v<T>;

template <typename T>
concept WireStruct = requires(T value) { T::Fields(value); };

class WireWriter {
 public:
  // Appends to `out`.
  explicit WireWriter(std::string& out) : out_(out) {}

  template <WireScalar T>
  void Write(T value) {
    // Any object may be read as chars.
    out_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void Write(std::string_view text) {
    Write(static_cast<uint32_t>(text.size()));
    out_.append(text);
  }
  template <typename T>
  void Write(const std::vector<T>& values) {
    Write(static_cast<uint32_t>(values.size()));
    for (const T& value : values) Write(value);
  }

  template <WireStruct T>
  void Write(const T& value) {
    std::apply([&](const auto&... fields) { (this->Write(fields), ...); },
               T::Fields(value));
  }
  template <typename... T>
  void Write(const std::variant<T...>& value) {
    Write(static_cast<uint8_t>(value.index()));
    std::visit([&](const auto& held) { this->Write(held); }, value);
  }

 private:
  std::string& out_;
};

// Each Read returns false if the input does not hold such a value.
class WireReader {
 public:
  explicit WireReader(std::string_view in) : in_(in) {}

  std::string_view rest() const { return in_; }

  template <WireScalar T>
  [[nodiscard]] bool Read(T& value) {
    if (in_.size() < sizeof value) return false;
    std::memcpy(&value, in_.data(), sizeof value);
    in_.remove_prefix(sizeof value);
    return true;
  }
  [[nodiscard]] bool Read(std::string_view& text) {
    uint32_t size = 0;
    if (!Read(size) || in_.size() < size) return false;
    text = in_.substr(0, size);
    in_.remove_prefix(size);
    return true;
  }
  [[nodiscard]] bool Read(std::string& text) {
    std::string_view view;
    if (!Read(view)) return false;
    text = view;
    return true;
  }
  template <typename T>
  [[nodiscard]] bool Read(std::vector<T>& values) {
    uint32_t count = 0;
    if (!Read(count) || in_.size() < count) return false;
    for (values.clear(); count > 0; --count) {
      if (!Read(values.emplace_back())) return false;
    }
    return true;
  }

  template <WireStruct T>
  [[nodiscard]] bool Read(T& value) {
    return std::apply(
        [&](auto&... fields) { return (this->Read(fields) && ...); },
        T::Fields(value));
  }
  template <typename... T>
  [[nodiscard]] bool Read(std::variant<T...>& value) {
    uint8_t index = 0;
    if (!Read(index)) return false;
    size_t candidate = 0;
    return ((candidate++ == index && Read(value.template emplace<T>())) || ...);
  }

 private:
  std::string_view in_;
};

template <typename T>
std::string ToWire(const T& value) {
  std::string bytes;
  WireWriter(bytes).Write(value);
  return bytes;
}

// Empty unless `bytes` is exactly one T.
template <typename T>
std::optional<T> FromWire(std::string_view bytes) {
  std::optional<T> value(std::in_place);
  WireReader reader(bytes);
  if (!reader.Read(*value) || !reader.rest().empty()) value.reset();
  return value;
}

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_WIRE_H_
