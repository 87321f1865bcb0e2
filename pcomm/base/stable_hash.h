#ifndef PCOMM_BASE_STABLE_HASH_H_
#define PCOMM_BASE_STABLE_HASH_H_

#include <cstdint>
#include <string_view>

namespace pcomm::internal {

// Returns the 64-bit FNV-1a hash of `bytes`. Ranks compare such hashes, and the
// hashes of Abseil and the standard library differ between processes or builds.
constexpr uint64_t StableHash(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) {
    hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  }
  return hash;
}

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_STABLE_HASH_H_
