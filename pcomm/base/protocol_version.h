#ifndef PCOMM_BASE_PROTOCOL_VERSION_H_
#define PCOMM_BASE_PROTOCOL_VERSION_H_

#include <cstdint>

namespace pcomm::internal {

// This changes with anything that two ranks must agree on: frames, rings and
// records.
inline constexpr uint32_t kProtocolVersion = 4;

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_PROTOCOL_VERSION_H_
