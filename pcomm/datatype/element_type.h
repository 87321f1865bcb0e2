// An element type is the one identity by which channels, tagged messages,
// collectives and halos check that two ranks mean the same elements.

#ifndef PCOMM_DATATYPE_ELEMENT_TYPE_H_
#define PCOMM_DATATYPE_ELEMENT_TYPE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>
#include <type_traits>

#include "pcomm/datatype/type_name.h"
#include "pcomm/reduction/half.h"

namespace pcomm::internal {

// Describes a type in the form in which it travels.
struct TypeShape {
  std::string name;
  uint32_t size = 0;  // A channel without a header has one of size 0.
  uint32_t alignment = 1;

  bool operator==(const TypeShape&) const = default;
  static auto Fields(auto& s) { return std::tie(s.name, s.size, s.alignment); }
};

// Returns the shape as errors name it.
std::string Describe(const TypeShape& shape);

template <typename T>
TypeShape ShapeOf() {
  const std::string bits = std::to_string(8 * sizeof(T));
  TypeShape shape = {.name = "", .size = sizeof(T), .alignment = alignof(T)};
  // Numbers go by their representation: `long` and `long long` are one type.
  if constexpr (kHalfFormatOf<T> == HalfFormat::kBFloat16) {
    shape.name = "bfloat16";
  } else if constexpr (std::is_floating_point_v<T> || Half<T>) {
    shape.name = "float" + bits;
  } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool> &&
                       !std::is_same_v<T, char>) {
    shape.name = (std::is_signed_v<T> ? "int" : "uint") + bits;
  } else {
    shape.name = TypeNameIn(__PRETTY_FUNCTION__);
  }
  return shape;
}

class ElementType {
 public:
  explicit ElementType(TypeShape shape);

  // Returns the type of T, which lives as long as the process.
  template <typename T>
  static const ElementType& Of() {
    static const ElementType* const type = New<T>();
    return *type;
  }

  const TypeShape& shape() const { return shape_; }
  const std::string& name() const { return shape_.name; }
  size_t size() const { return shape_.size; }

  // The id is a hash of the shape, and stands for it in each message.
  uint64_t id() const { return id_; }

  // Returns the name's letters in one word if they fit, and otherwise zero.
  uint64_t packed_name() const { return packed_name_; }

 private:
  // This is out of line, or every call of Of would pay for its stack frame.
  template <typename T>
  [[gnu::noinline]] static const ElementType* New() {
    return new ElementType(ShapeOf<T>());
  }

  TypeShape shape_;
  uint64_t id_;
  uint64_t packed_name_ = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_DATATYPE_ELEMENT_TYPE_H_
