#include "pcomm/collective/erased.h"

#include <algorithm>

namespace pcomm::collective_internal {

ElementSignature::ElementSignature(std::string_view name, size_t size)
    : size_(size), name_size_(std::min(name.size(), kLongestName)) {
  name.copy(name_.data(), name_size_);
  if (name.size() <= sizeof id_) {
    std::memcpy(&id_, name_.data(), sizeof id_);
    return;
  }
  // The hash is FNV-1a, whose result is the same in every build.
  id_ = 0xcbf29ce484222325;
  for (const char letter : name) {
    id_ = (id_ ^ static_cast<uint8_t>(letter)) * 0x100000001b3;
  }
}

}  // namespace pcomm::collective_internal
