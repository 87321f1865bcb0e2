// A View names elements that do not lie in one piece. Wherever a call borrows
// elements, it takes a View, a contiguous range or a single value; the two ends
// of a message may differ in shape.
//
//   // The third column of a matrix, and one face of a block of nx * ny * nz.
//   View<double>::Strided(std::span(matrix).subspan(2), {{rows, columns}});
//   View<double>::Strided(block, {{nz, nx * ny}, {ny, nx}});

#ifndef PCOMM_VIEW_H_
#define PCOMM_VIEW_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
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

  // A view that lies in one piece after all needs no layout, and so takes the
  // paths that need no packing.
  friend internal::Buffer BufferOfView(const View& view,
                                       const internal::ElementType& type) {
    const internal::Datatype& layout = view.state_;
    std::byte* const base = internal::BytesAt(view.first_);
    if (layout.axes().empty() && layout.runs().size() == 1) {
      return {&type, base + layout.runs().front().offset, layout.size()};
    }
    return {&type, base, layout.size(), &layout};
  }

  T* first_ = nullptr;
  internal::Datatype state_;
};

}  // namespace pcomm

#endif  // PCOMM_VIEW_H_
