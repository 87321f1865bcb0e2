// A View names elements that do not lie in one piece. Wherever a call borrows
// elements, it takes a View or any contiguous range; the two ends of a message
// may differ in shape.
//
//   // The third column of a matrix, and one face of a block of nx * ny * nz.
//   View<double>::Strided(std::span(matrix).subspan(2), {{rows, columns}});
//   View<double>::Strided(block, {{nz, nx * ny}, {ny, nx}});

#ifndef PCOMM_VIEW_H_
#define PCOMM_VIEW_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/datatype/datatype.h"
#include "pcomm/memory/buffer.h"

namespace pcomm {
namespace internal {

// The cast is sound because only a receive writes, and it asks for elements
// that are not const.
template <typename T>
std::byte* BytesAt(T* address) {
  return reinterpret_cast<std::byte*>(
      const_cast<std::remove_const_t<T>*>(address));
}

}  // namespace internal

// Like a span, it owns nothing. T is const for a view that is only sent from.
template <typename T>
class View {
 public:
  // Returns the pieces, one after another. There may be any number, of any
  // lengths.
  static View Pieces(const std::vector<std::span<T>>& pieces) {
    View view;
    for (const std::span<T> piece : pieces) {
      if (view.first_ == nullptr) view.first_ = piece.data();
      view.state_.Append(
          {static_cast<ptrdiff_t>(std::bit_cast<uintptr_t>(piece.data()) -
                                  std::bit_cast<uintptr_t>(view.first_)),
           piece.size_bytes()});
    }
    return view;
  }

  // Returns the elements from the start of `array` along `axes`, of which the
  // last runs fastest. Fails if an element would lie outside the array.
  static absl::StatusOr<View> Strided(std::span<T> array,
                                      const std::vector<ViewAxis>& axes) {
    View view;
    view.first_ = array.data();
    PCOMM_ASSIGN_OR_RETURN(view.state_, internal::Datatype::Strided(
                                            axes, sizeof(T), array.size()));
    return view;
  }

  size_t size() const { return state_.size() / sizeof(T); }

 private:
  View() = default;

  friend internal::Buffer UntypedBufferIn(const View& view) {
    return {nullptr, internal::BytesAt(view.first_), view.state_.size(),
            &view.state_};
  }

  T* first_ = nullptr;
  internal::Datatype state_;
};

namespace internal {

template <typename T>
T* ElementPointer(const View<T>&);
template <std::ranges::contiguous_range Range>
auto ElementPointer(Range&& range) -> decltype(std::ranges::data(range));

// It may be const.
template <typename Data>
using ElementOf =
    std::remove_pointer_t<decltype(ElementPointer(std::declval<Data&>()))>;

template <std::ranges::contiguous_range Range>
Buffer UntypedBufferIn(const Range& range) {
  return {nullptr, BytesAt(std::ranges::data(range)),
          std::ranges::size(range) * sizeof(*std::ranges::data(range))};
}

template <typename Data>
Buffer BufferIn(const Data& data) {
  Buffer buffer = UntypedBufferIn(data);
  buffer.type = &ElementTypeOf<std::remove_const_t<ElementOf<const Data>>>();
  return buffer;
}

// Both concepts take a contiguous range or a View.
template <typename Data>
concept Readable = requires { typename ElementOf<Data>; };
template <typename Data>
concept Writable = Readable<Data> && !std::is_const_v<ElementOf<Data>>;

}  // namespace internal
}  // namespace pcomm

#endif  // PCOMM_VIEW_H_
