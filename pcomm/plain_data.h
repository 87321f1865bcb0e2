// Which types can be sent: those whose bytes mean the same in another process.
//
// Numbers, enums, std::complex, std::array, durations, and structs of these
// qualify by themselves. pcomm cannot look into a union, a class with private
// members or constructors, or a struct of over 1,024 fields and array elements.
// If such a type is trivially copyable and holds no address, say so:
//
//   template <>
//   inline constexpr bool pcomm::kHoldsNoPointer<Vec3> = true;

#ifndef PCOMM_PLAIN_DATA_H_
#define PCOMM_PLAIN_DATA_H_

#include <array>
#include <chrono>
#include <complex>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "pcomm/base/rank.h"
#include "pcomm/float16.h"

namespace pcomm {
namespace internal {
template <typename T>
constexpr bool LooksPointerFree();
}  // namespace internal

template <typename T>
inline constexpr bool kHoldsNoPointer = internal::LooksPointerFree<T>();

template <typename T>
inline constexpr bool kHoldsNoPointer<std::complex<T>> = true;
template <typename T, size_t N>
inline constexpr bool kHoldsNoPointer<std::array<T, N>> = kHoldsNoPointer<T>;
template <typename Count, typename Period>
inline constexpr bool kHoldsNoPointer<std::chrono::duration<Count, Period>> =
    true;
template <>
inline constexpr bool kHoldsNoPointer<Rank> = true;

template <typename T>
concept PlainData =
    std::is_trivially_copyable_v<T> && std::is_same_v<T, std::decay_t<T>> &&
    alignof(T) <= 64 && kHoldsNoPointer<T>;

// The header of a channel that has none.
struct NoHeader {};

namespace internal {

// A struct's fields are found by initialising it from objects that convert to
// anything, and judged by doing the same with objects that are choosy.
struct AnyField {
  template <typename T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};
struct PointerFreeField {
  template <typename T>
    requires kHoldsNoPointer<T>
  operator T() const;  // NOLINT(google-explicit-constructor)

 private:
  // Were it absent or deleted, compilers would try the field's first member.
  template <typename T>
    requires(!kHoldsNoPointer<T>)
  operator T() const;  // NOLINT(google-explicit-constructor)
};

template <typename Field, size_t>
using Repeated = Field;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
template <typename T, typename Field, size_t... kIndex>
constexpr bool Takes(std::index_sequence<kIndex...>) {
  return requires { T{Repeated<Field, kIndex>()...}; };
}
template <typename T, size_t... kIndex>
constexpr bool HasFieldAfter(std::index_sequence<kIndex...>) {
  return requires { T{Repeated<AnyField, kIndex>()..., {}}; };
}
#pragma GCC diagnostic pop

// The most initialisers that T takes, known to be at least kLeast, below
// kBound.
template <typename T, size_t kLeast, size_t kBound>
constexpr size_t CountFields() {
  // Most structs are small, so the search doubles before it halves.
  constexpr size_t kMiddle = (kLeast + kBound) / 2;
  constexpr size_t kGuess = kMiddle < 2 * kLeast + 4 ? kMiddle : 2 * kLeast + 4;
  if constexpr (kGuess == kLeast) {
    return kLeast;
  } else if constexpr (Takes<T, AnyField>(std::make_index_sequence<kGuess>())) {
    return CountFields<T, kGuess, kBound>();
  } else {
    return CountFields<T, kLeast, kGuess>();
  }
}

template <typename T>
constexpr bool LooksPointerFree() {
  if constexpr (std::is_class_v<T> && std::is_aggregate_v<T>) {
    using Fields = std::make_index_sequence<CountFields<T, 0, 1025>()>;
    return Takes<T, PointerFreeField>(Fields()) && !HasFieldAfter<T>(Fields());
  } else {
    return std::is_arithmetic_v<T> || std::is_enum_v<T> || Half<T>;
  }
}

// Called by every template that sends or receives a T.
template <typename T>
constexpr bool RequirePlainData() {
  static_assert(PlainData<T>,
                "pcomm sends only trivially copyable types that hold no "
                "pointer; see pcomm/plain_data.h");
  return true;
}

}  // namespace internal
}  // namespace pcomm

#endif  // PCOMM_PLAIN_DATA_H_
