// The collectives of collectives.h and collective_descriptions.h take their
// arguments through this file.

#ifndef PCOMM_COLLECTIVE_ARGUMENTS_H_
#define PCOMM_COLLECTIVE_ARGUMENTS_H_

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

#include "pcomm/base/rank.h"
#include "pcomm/collective/call.h"
#include "pcomm/elements.h"
#include "pcomm/reductions.h"

namespace pcomm {

// Says how an array is cut into a block for each rank, in elements. Write
// `counts` for blocks that follow each other in rank order, or
// `{counts, displacements}` to say where each begins. Both are arrays of
// size_t, which the call has read when it returns.
class BlockCounts {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  BlockCounts() = default;

  template <typename Counts>
    requires(!std::same_as<std::remove_cvref_t<Counts>, BlockCounts>)
  BlockCounts(Counts&& counts) : state_{SizesIn(counts)} {}

  template <size_t kRanks>
  BlockCounts(const size_t (&counts)[kRanks]) : state_{counts} {}

  // The two arguments may also be those of a span of the counts.
  template <typename Counts, typename Displacements>
  BlockCounts(const Counts& counts, const Displacements& displacements) {
    if constexpr (std::constructible_from<Sizes, const Counts&,
                                          const Displacements&>) {
      state_ = {Sizes(counts, displacements)};
    } else {
      state_ = {SizesIn(counts), SizesIn(displacements)};
    }
  }
  // NOLINTEND(google-explicit-constructor)

 private:
  friend struct internal::Access;
  using Sizes = std::span<const size_t>;

  template <typename Array>
  static Sizes SizesIn(Array& array) {
    constexpr bool kFits = std::convertible_to<Array&, Sizes>;
    static_assert(kFits,
                  "counts and displacements are arrays of size_t; pass a "
                  "std::vector<size_t> with an entry for each rank");
    if constexpr (kFits) {
      return array;
    } else {
      return {};
    }
  }

  collective_internal::BlockLayout state_;
};

namespace collective_internal {

template <typename In, typename T>
constexpr void RequireElementsOfOutput() {
  static_assert(internal::ElementsMatch<internal::ElementOf<In>, T>,
                "the input and the output of a collective differ in type; pass "
                "elements of one type for both");
}

// Takes a blocking collective's input: what elements.h lists, and whatever else
// makes a span of T.
template <typename T>
class Input {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Input() = default;

  template <typename Data>
    requires(!std::same_as<std::remove_cvref_t<Data>, Input>)
  Input(Data&& data) {
    if constexpr (std::convertible_to<Data, std::span<const T>>) {
      const std::span<const T> elements = std::forward<Data>(data);
      bytes = std::as_bytes(elements);
    } else {
      RequireElementsOfOutput<Data, T>();
      const internal::Buffer buffer = internal::InputIn(data);
      bytes = {buffer.data, buffer.size};
      layout = buffer.layout;
    }
  }

  template <size_t kCount>
  Input(const T (&elements)[kCount])
      : bytes(std::as_bytes(std::span(elements))) {}

  template <typename First, typename Extent>
    requires std::constructible_from<std::span<const T>, First, Extent>
  Input(First first, Extent extent)
      : bytes(std::as_bytes(std::span<const T>(first, extent))) {}
  // NOLINTEND(google-explicit-constructor)

  ConstByteSpan bytes;
  const internal::Datatype* layout = nullptr;
};

template <typename Out>
using InputFor = Input<internal::ElementOf<Out>>;

// Holds the arguments that only some collectives have.
struct Particulars {
  Rank root = Rank(0);
  Reducer reducer = {};
  const void* initial = nullptr;
  BlockCounts in_blocks = {};
  BlockCounts out_blocks = {};
};

// `function` must outlive the result.
template <typename Out, typename Function>
Reducer ReducerFor(const Function& function) {
  if constexpr (internal::RealElement<internal::ElementOf<Out>>) {
    return ReducerOf<internal::ElementOf<Out>>(function);
  } else {
    return {};
  }
}

// `Out` is a reference, unless the output is a temporary.
template <typename Out>
CollectiveCall CallOf(Collective collective, const InputFor<Out>& in,
                      std::remove_reference_t<Out>& out,
                      const Particulars& particulars) {
  const internal::Buffer output = internal::OutputIn<Out>(out);
  return {collective,
          internal::TypeOfElement<internal::ElementOf<Out>>(),
          {in.bytes,
           {output.data, output.size},
           particulars.initial,
           in.layout,
           output.layout},
          particulars.root.value(),
          particulars.reducer,
          internal::Access::HandleOf(particulars.in_blocks),
          internal::Access::HandleOf(particulars.out_blocks)};
}

}  // namespace collective_internal
}  // namespace pcomm

#endif  // PCOMM_COLLECTIVE_ARGUMENTS_H_
