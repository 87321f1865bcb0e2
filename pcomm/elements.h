// Wherever a call borrows elements, it takes any of these:
//
//   - a contiguous range, such as a std::vector, an array or a std::span;
//   - a View, for elements that do not lie in one piece;
//   - a single value.
//
// This file tells them apart, and gives one error for anything else. Users need
// not read it.

#ifndef PCOMM_ELEMENTS_H_
#define PCOMM_ELEMENTS_H_

#include <cstddef>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>

#include "pcomm/access.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/plain_data.h"
#include "pcomm/view.h"

namespace pcomm::internal {

enum class ArgumentKind {
  kRange,
  kView,
  kValue,
  // The others are mistakes.
  kPointer,
  kScatteredRange,
  kHandle,
  kNotPlainData,
};

// This stands for the element of a mistaken argument. All that is made of it
// compiles, so that the mistake's own error is the only one.
struct NoElement {
  template <typename Anything>
  // NOLINTNEXTLINE(google-explicit-constructor): anything must convert to it.
  NoElement(const Anything& /*ignored*/) {}
};

// `Element` is const if the argument's elements are.
template <typename Its, ArgumentKind kIfPlain>
struct ArgumentWith {
  static constexpr bool kIsPlain = PlainData<std::remove_const_t<Its>>;
  static constexpr ArgumentKind kKind =
      kIsPlain ? kIfPlain : ArgumentKind::kNotPlainData;
  using Element = std::conditional_t<kIsPlain, Its, NoElement>;
};

template <ArgumentKind kMistake>
struct MistakenArgument {
  static constexpr ArgumentKind kKind = kMistake;
  using Element = NoElement;
};

template <typename T>
T* ElementOfView(const View<T>& view);

template <typename Data>
auto Classify(Data& data) {
  if constexpr (requires { ElementOfView(data); }) {
    return ArgumentWith<std::remove_pointer_t<decltype(ElementOfView(data))>,
                        ArgumentKind::kView>();
  } else if constexpr (std::ranges::contiguous_range<Data&>) {
    return ArgumentWith<
        std::remove_pointer_t<decltype(std::ranges::data(data))>,
        ArgumentKind::kRange>();
  } else if constexpr (std::ranges::range<Data&>) {
    return MistakenArgument<ArgumentKind::kScatteredRange>();
  } else if constexpr (std::is_pointer_v<Data>) {
    return MistakenArgument<ArgumentKind::kPointer>();
  } else if constexpr (!std::is_trivially_copyable_v<Data> &&
                       requires { data.span(); }) {
    return MistakenArgument<ArgumentKind::kHandle>();
  } else {
    return ArgumentWith<Data, ArgumentKind::kValue>();
  }
}

template <typename Data>
using Argument = decltype(Classify(std::declval<Data&>()));

template <typename Data>
using ElementOf = std::remove_const_t<typename Argument<Data>::Element>;

template <typename T>
concept RealElement = !std::is_same_v<T, NoElement>;

// Two elements match also if one of them is a mistake, which has its own error.
template <typename A, typename B>
concept ElementsMatch =
    std::is_same_v<A, B> || !RealElement<A> || !RealElement<B>;

template <typename T>
const ElementType& TypeOfElement() {
  return ElementType::Of<std::conditional_t<RealElement<T>, T, char>>();
}

// Returns the elements of an argument that a call reads.
template <typename Data>
Buffer InputIn(Data& data) {
  constexpr ArgumentKind kKind = Argument<Data>::kKind;
  static_assert(kKind != ArgumentKind::kPointer,
                "pcomm cannot tell how many elements a pointer has; pass "
                "std::span(pointer, count), or *pointer for one");
  static_assert(kKind != ArgumentKind::kScatteredRange,
                "this range does not hold its elements in one array; pass a "
                "std::vector (not of bool), a std::span or a pcomm::View");
  static_assert(
      kKind != ArgumentKind::kHandle,
      "this call borrows elements, and takes no handle; pass its .span()");
  static_assert(
      kKind != ArgumentKind::kNotPlainData,
      "pcomm sends only trivially copyable types that hold no pointer; pass "
      "such a value, or an array of them, and see pcomm/plain_data.h");

  using T = ElementOf<Data>;
  if constexpr (kKind == ArgumentKind::kRange) {
    return {&TypeOfElement<T>(), BytesAt(std::ranges::data(data)),
            std::ranges::size(data) * sizeof(T)};
  } else if constexpr (kKind == ArgumentKind::kView) {
    return BufferOfView(data, TypeOfElement<T>());
  } else if constexpr (kKind == ArgumentKind::kValue) {
    return {&TypeOfElement<T>(), BytesAt(std::addressof(data)), sizeof(T)};
  } else {
    return {};
  }
}

// Does the same for one that it writes. `Data` is a reference, unless the
// argument is a temporary.
template <typename Data>
Buffer OutputIn(std::remove_reference_t<Data>& data) {
  constexpr bool kIsConst = std::is_const_v<typename Argument<Data>::Element>;
  static_assert(
      !kIsConst,
      "this call writes to the argument; pass elements that are not const");
  static_assert(kIsConst || std::is_reference_v<Data> ||
                    Argument<Data>::kKind != ArgumentKind::kValue,
                "this call writes to the argument, and a temporary would lose "
                "the result; pass a variable");
  return InputIn(data);
}

// Returns the object whose end frees the elements of an argument that is
// borrowed beyond its call: a container, or else the first element.
template <typename Data>
const void* OwnerOfBorrowed(std::remove_reference_t<Data>& data,
                            const void* first_element) {
  using Bare = std::remove_cvref_t<Data>;
  constexpr bool kIsContainer = Argument<Data>::kKind == ArgumentKind::kRange &&
                                !std::is_trivially_destructible_v<Bare>;
  static_assert(std::is_reference_v<Data> || !(kIsContainer || PlainData<Bare>),
                "the elements are borrowed beyond this call, and a temporary "
                "would be gone; pass a variable that lasts, or a span of one");
  if constexpr (kIsContainer) {
    return std::addressof(data);
  } else {
    return first_element;
  }
}

}  // namespace pcomm::internal

#endif  // PCOMM_ELEMENTS_H_
