// This file says where the bytes of an access lie, and how such a layout
// travels.

#ifndef PCOMM_WINDOW_PIECE_H_
#define PCOMM_WINDOW_PIECE_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "pcomm/datatype/cursor.h"
#include "pcomm/datatype/datatype.h"

namespace pcomm::window_internal {

using Layout = internal::Datatype;

// A piece is so many bytes of this rank's memory. Copies of it share them.
struct Piece {
  // Returns memory that lasts as long as any copy of the result.
  static absl::StatusOr<Piece> Allocate(size_t size);

  template <typename T>
  static Piece Of(T& object) {
    return {reinterpret_cast<std::byte*>(&object), sizeof object};
  }

  internal::Cursor cursor() const { return {data, size, layout}; }

  std::byte* data = nullptr;
  size_t size = 0;
  // This is null if the bytes lie in a row. It may have more than `size`.
  const Layout* layout = nullptr;
  // This keeps the layout, and the memory if that is the library's.
  std::shared_ptr<const void> owner = nullptr;
};

void CopyBetweenLayouts(const Piece& from, const Piece& to);

// Both pieces have the same size.
inline void Copy(const Piece& from, const Piece& to) {
  if (from.layout == nullptr) return to.cursor().Unpack({from.data, from.size});
  if (to.layout == nullptr) return from.cursor().Pack({to.data, to.size});
  CopyBetweenLayouts(from, to);
}

// A place is like a piece, but lies at an offset in some rank's part of a
// window.
struct Place {
  // The offset is an address if `base` is null, so it is added as a number.
  Piece In(const std::byte* base) const {
    return {std::bit_cast<std::byte*>(std::bit_cast<uintptr_t>(base) + offset),
            size, layout};
  }

  int64_t offset = 0;
  size_t size = 0;
  const Layout* layout = nullptr;
};

// Holds the offset of a place's lowest byte, and that behind its highest.
struct Reach {
  int64_t first;
  int64_t end;
};

std::optional<Reach> ReachOfLayout(const Layout& layout, int64_t offset);

// Returns nothing if an offset overflows.
inline std::optional<Reach> ReachOf(const Place& place) {
  if (place.layout != nullptr)
    return ReachOfLayout(*place.layout, place.offset);
  int64_t end = 0;
  if (__builtin_add_overflow(place.offset, place.size, &end))
    return std::nullopt;
  return Reach{place.offset, end};
}

absl::StatusOr<Piece> EncodeLayout(const Layout& layout);

// Returns nothing unless the bytes are a layout whose size does not overflow.
std::optional<Layout> DecodeLayout(const Piece& encoded);

}  // namespace pcomm::window_internal

#endif  // PCOMM_WINDOW_PIECE_H_
