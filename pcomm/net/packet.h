// What one active message carries. Its header is a PacketHead and then any
// number of frames, each as a wire string; its data, if any, is a chunk of a
// write.

#ifndef PCOMM_NET_PACKET_H_
#define PCOMM_NET_PACKET_H_

#include <cstddef>
#include <cstdint>
#include <tuple>

namespace pcomm::internal {

inline constexpr unsigned kPacketMessageId = 0;
inline constexpr size_t kChunkSize = 128 << 10;
// Of all the frames in a packet. Every UCX transport takes such a header.
inline constexpr size_t kMaxFramesSize = 3500;

enum class Farewell : uint8_t { kNone, kLeft, kDropped };

// Where a packet's data goes.
struct Chunk {
  uint64_t exposure = 0;  // 0 in a packet that has none.
  uint64_t offset = 0;
  uint64_t flag_offset = 0;
  uint64_t flag = 0;  // Stored after the data, unless it is 0.
  static auto Fields(auto& s) {
    return std::tie(s.exposure, s.offset, s.flag_offset, s.flag);
  }
};

struct PacketHead {
  uint64_t job_secret = 0;
  int32_t rank = 0;
  uint64_t sequence = 0;  // From 0. UCX promises no order.
  Farewell farewell = Farewell::kNone;
  Chunk chunk = {};
  static auto Fields(auto& s) {
    return std::tie(s.job_secret, s.rank, s.sequence, s.farewell, s.chunk);
  }
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_PACKET_H_
