// These are the copy loops between a datatype's layout and packed bytes.

#ifndef PCOMM_DATATYPE_CURSOR_H_
#define PCOMM_DATATYPE_CURSOR_H_

#include <cstddef>
#include <cstring>
#include <span>

#include "pcomm/base/assertion.h"
#include "pcomm/datatype/datatype.h"

namespace pcomm::internal {

// Copies `kWidth` to twice as many bytes, as a first and a last piece that may
// overlap. So may the source and the target.
template <size_t kWidth>
void MoveBothEnds(std::byte* to, const std::byte* from, size_t size) {
  std::byte first[kWidth];
  std::byte last[kWidth];
  std::memcpy(first, from, kWidth);
  std::memcpy(last, from + size - kWidth, kWidth);
  std::memcpy(to, first, kWidth);
  std::memcpy(to + size - kWidth, last, kWidth);
}

// This is memmove without a call for up to 16 bytes. If there are no bytes, the
// pointers may be null.
inline void MoveBytes(std::byte* to, const std::byte* from, size_t size) {
  if (size == 8) {
    std::memmove(to, from, 8);
  } else if (size > 16) {
    std::memmove(to, from, size);
  } else if (size > 8) {
    MoveBothEnds<8>(to, from, size);
  } else if (size >= 4) {
    MoveBothEnds<4>(to, from, size);
  } else if (size >= 2) {
    MoveBothEnds<2>(to, from, size);
  } else if (size == 1) {
    *to = *from;
  }
}

// A cursor goes through a message's bytes once, in steps of any size. No step
// may be longer than what is left. Every message has a cursor, so it is
// trivially copyable and never allocates.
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
    MoveBytes(into.data(), at_, into.size());
    at_ += into.size();
  }

  // Copies the next bytes into the message.
  void Unpack(std::span<const std::byte> from) {
    PCOMM_ASSERT(from.size() <= left_);
    left_ -= from.size();
    if (layout_ != nullptr) return Walk(from.data(), from.size());
    MoveBytes(at_, from.data(), from.size());
    at_ += from.size();
  }

 private:
  // Unpacks if `Packed` is const, and packs otherwise.
  template <typename Packed>
  [[gnu::noinline]] void Walk(Packed* packed, size_t size);

  // Copies what fits of the current repetition, which lies at `base`. Returns
  // how many bytes it has copied.
  template <typename Packed>
  size_t WalkRuns(std::byte* base, Packed* packed, size_t room);

  const Datatype* layout_ = nullptr;
  std::byte* at_ = nullptr;  // With a layout, this stays the base.
  size_t left_ = 0;

  // These give the position in a layout. Repetitions of its list of runs are
  // counted through all axes.
  size_t repetition_ = 0;
  size_t run_ = 0;
  size_t done_in_run_ = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_DATATYPE_CURSOR_H_
