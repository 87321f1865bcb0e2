// These are the copy loops between a datatype's layout and packed bytes.

#ifndef PCOMM_DATATYPE_CURSOR_H_
#define PCOMM_DATATYPE_CURSOR_H_

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "pcomm/base/assertion.h"
#include "pcomm/datatype/datatype.h"

namespace pcomm::internal {

// A cursor goes through a message's bytes once, in steps of any size. No step
// may be longer than what is left.
class Cursor {
 public:
  Cursor() = default;

  // A null `layout` means that the bytes lie in one piece. Only Unpack writes
  // to them.
  Cursor(std::byte* base, size_t size, const Datatype* layout = nullptr)
      : layout_(layout), at_(base), left_(size) {}

  size_t left() const { return left_; }

  // Copies the next bytes out of the message.
  void Pack(std::span<std::byte> into) {
    PCOMM_ASSERT(into.size() <= left_);
    left_ -= into.size();
    if (layout_ != nullptr) return Walk(into.data(), into.size());
    std::copy_n(at_, into.size(), into.data());
    at_ += into.size();
  }

  // Copies the next bytes into the message.
  void Unpack(std::span<const std::byte> from) {
    PCOMM_ASSERT(from.size() <= left_);
    left_ -= from.size();
    if (layout_ != nullptr) return Walk(from.data(), from.size());
    at_ = std::copy_n(from.data(), from.size(), at_);
  }

 private:
  // Unpacks if `Packed` is const, and packs otherwise.
  template <typename Packed>
  [[gnu::noinline]] void Walk(Packed* packed, size_t size);

  // Moves on by so many repetitions of the innermost axis, to its end at most.
  void SkipRepetitions(size_t count);

  const Datatype* layout_ = nullptr;
  std::byte* at_ = nullptr;  // With a layout, this stays the base.
  size_t left_ = 0;

  // These give the position in a layout.
  std::vector<size_t> index_on_axis_;
  ptrdiff_t repetition_offset_ = 0;
  size_t run_ = 0;
  size_t done_in_run_ = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_DATATYPE_CURSOR_H_
