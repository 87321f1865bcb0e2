#ifndef PCOMM_CHANNEL_COMPRESSION_CODING_H_
#define PCOMM_CHANNEL_COMPRESSION_CODING_H_

#include <cstdint>
#include <tuple>

#include "absl/status/status.h"
#include "pcomm/base/options.h"
#include "pcomm/codec/element_type.h"
#include "pcomm/codec/mode.h"
#include "pcomm/datatype/element_type.h"

namespace pcomm::internal {

// Holds what ChannelOptions says of compression, as both ends need it.
struct Coding {
  bool may_pack() const {
    return checksum != 0 || compression != codec::Mode::kRaw;
  }
  bool packs_always() const {
    return checksum != 0 || (may_pack() && compression != codec::Mode::kAuto);
  }

  codec::Mode compression = codec::Mode::kRaw;
  uint8_t checksum = 0;
  codec::ElementType type = codec::ElementType::kBytes;
  uint64_t first = 0;
  uint64_t count = 0;
  uint64_t max_history_bytes = 0;

  static auto Fields(auto& s) {
    return std::tie(s.compression, s.checksum, s.type, s.first, s.count,
                    s.max_history_bytes);
  }
};

// Returns kBytes unless the element is a number that the codec knows.
codec::ElementType CodecTypeOf(const TypeShape& element);

Coding CodingOf(const TypeShape& element, const ChannelOptions& options);

// Returns InvalidArgument unless such elements can be coded so.
absl::Status CheckCoding(const TypeShape& element, const Coding& coding);

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_COMPRESSION_CODING_H_
