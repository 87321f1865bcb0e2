#ifndef PCOMM_DATATYPE_CURSOR_H_
#define PCOMM_DATATYPE_CURSOR_H_

#include <algorithm>
#include <cstddef>
#include <span>
#include <type_traits>
#include <vector>

#include "pcomm/datatype/datatype.h"

namespace pcomm::internal {

// Goes through Bytes of any shape, once, in steps of any size. No step may be
// longer than what is left.
class Cursor {
 public:
  Cursor() = default;
  explicit Cursor(const Bytes& bytes)
      : scatter_(bytes.scatter), at_(bytes.data), left_(bytes.size) {}

  size_t left() const { return left_; }

  void Gather(std::span<std::byte> into) {
    left_ -= into.size();
    if (scatter_ != nullptr) return Walk<true>(into.data(), into.size());
    std::copy_n(at_, into.size(), into.data());
    at_ += into.size();
  }
  void Spread(std::span<const std::byte> from) {
    left_ -= from.size();
    if (scatter_ != nullptr) return Walk<false>(from.data(), from.size());
    at_ = std::copy_n(from.data(), from.size(), at_);
  }

 private:
  template <bool kGather>
  using Flat = std::conditional_t<kGather, std::byte*, const std::byte*>;

  template <bool kGather>
  [[gnu::noinline]] void Walk(Flat<kGather> flat, size_t size);
  void SkipRuns(size_t runs);

  const Scatter* scatter_ = nullptr;
  std::byte* at_ = nullptr;
  size_t left_ = 0;
  size_t piece_ = 0;
  size_t run_offset_ = 0;         // From `at_`.
  size_t within_ = 0;             // Of the current piece or run.
  std::vector<size_t> position_;  // On each axis.
};

}  // namespace pcomm::internal

#endif  // PCOMM_DATATYPE_CURSOR_H_
