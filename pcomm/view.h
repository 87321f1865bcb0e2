// Elements that do not lie in one piece. Wherever a call borrows elements, it
// takes a View or any contiguous range; the two ends of a message may differ in
// shape.
//
//   // The third column of a matrix, and one face of a block of nx * ny * nz.
//   View<double>::Strided(std::span(matrix).subspan(2), {{rows, columns}});
//   View<double>::Strided(block, {{nz, nx * ny}, {ny, nx}});

#ifndef PCOMM_VIEW_H_
#define PCOMM_VIEW_H_

#include <cstddef>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/mail_handles.h"
#include "pcomm/datatype/datatype.h"

namespace pcomm {
namespace internal {

// Sound because only a receive writes, and it asks for elements that are not
// const.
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
  // The pieces, one after another. Any number, of any lengths.
  static View Pieces(const std::vector<std::span<T>>& pieces) {
    View view;
    for (const std::span<T> piece : pieces) {
      view.state_.pieces.emplace_back(internal::BytesAt(piece.data()),
                                      piece.size_bytes());
      view.state_.size += piece.size_bytes();
    }
    return view;
  }

  // From the start of `array` along `axes`, of which the last runs fastest.
  // Fails if an element would lie outside the array.
  static absl::StatusOr<View> Strided(std::span<T> array,
                                      const std::vector<ViewAxis>& axes) {
    View view;
    view.first_ = array.data();
    PCOMM_ASSIGN_OR_RETURN(
        view.state_, internal::StridedScatter(axes, sizeof(T), array.size()));
    return view;
  }

  size_t size() const { return state_.size / sizeof(T); }

 private:
  View() = default;

  friend internal::Bytes BytesIn(const View& view) {
    return {internal::BytesAt(view.first_), view.state_.size, &view.state_};
  }

  T* first_ = nullptr;
  internal::Scatter state_;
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
Bytes BytesIn(const Range& range) {
  return {BytesAt(std::ranges::data(range)),
          std::ranges::size(range) * sizeof(*std::ranges::data(range))};
}

template <typename Data>
Elements ElementsIn(const Data& data) {
  return {&ElementTypeOf<std::remove_const_t<ElementOf<const Data>>>(),
          BytesIn(data)};
}

// A contiguous range or a View, and one whose elements can be written.
template <typename Data>
concept Readable = requires { typename ElementOf<Data>; };
template <typename Buffer>
concept Writable = Readable<Buffer> && !std::is_const_v<ElementOf<Buffer>>;

}  // namespace internal
}  // namespace pcomm

#endif  // PCOMM_VIEW_H_
