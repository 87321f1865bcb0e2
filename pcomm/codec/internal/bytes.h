// The codec's raw memory and casts, apart from buffer.h and simd-inl.h.
// They are sound because uint8_t and char may alias any object, and because
// wider values move by memcpy, which needs no alignment.

#ifndef PCOMM_CODEC_INTERNAL_BYTES_H_
#define PCOMM_CODEC_INTERNAL_BYTES_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>

namespace pcomm::codec::internal {

static_assert(std::endian::native == std::endian::little,
              "Frames are little-endian, and are read in native order.");

using Bytes = std::span<const uint8_t>;
using MutableBytes = std::span<uint8_t>;

inline constexpr size_t kCacheLineBytes = 64;

// Earlier messages, newest first. Each can be read for the length of the
// current message, rounded up to a cache line.
using Past = std::span<const uint8_t* const>;

inline Bytes AsBytes(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
}
inline MutableBytes AsBytes(std::span<std::byte> bytes) {
  return {reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()};
}

inline const char* AsChars(const uint8_t* bytes) {
  return reinterpret_cast<const char*>(bytes);
}
inline char* AsChars(uint8_t* bytes) { return reinterpret_cast<char*>(bytes); }

// Read and write element `index` of an array of T.
template <typename T>
T Read(const uint8_t* array, size_t index = 0) {
  T value;
  std::memcpy(&value, array + index * sizeof(T), sizeof(T));
  return value;
}
template <typename T>
void Write(T value, uint8_t* array, size_t index = 0) {
  std::memcpy(array + index * sizeof(T), &value, sizeof(T));
}

// g++ 12 turns std::ranges::copy from const bytes into a loop over single
// bytes.
inline void Copy(Bytes from, uint8_t* to) {
  if (!from.empty()) std::memcpy(to, from.data(), from.size());
}

// `a` is not empty, and `b` is at least as long.
inline bool Equal(Bytes a, const uint8_t* b) {
  return std::memcmp(a.data(), b, a.size()) == 0;
}

inline bool Overlap(Bytes a, Bytes b) {
  const std::less<> before;
  return !a.empty() && !b.empty() && before(a.data(), b.data() + b.size()) &&
         before(b.data(), a.data() + a.size());
}

constexpr size_t DivideRoundingUp(size_t value, size_t divisor) {
  return (value + divisor - 1) / divisor;
}

}  // namespace pcomm::codec::internal

#endif  // PCOMM_CODEC_INTERNAL_BYTES_H_
