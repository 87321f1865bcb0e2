// A packet is one active message. Its header is a PacketHead and then any
// number of frames, each as a wire string; its data, if any, is a chunk of a
// write. Frames that are too long for the transport's header are the data of a
// packet with no chunk.

#ifndef PCOMM_NET_PACKET_H_
#define PCOMM_NET_PACKET_H_

#include <cstddef>
#include <cstdint>
#include <tuple>

namespace pcomm::internal {

inline constexpr unsigned kPacketMessageId = 0;
inline constexpr size_t kChunkSize = 128 << 10;
// This bounds the frames of one packet.
inline constexpr size_t kMaxFramesSize = 3500;

// A sender's last packet says how its job ended.
enum class Fin : uint8_t { kNone, kLeft, kDropped };

// A chunk says where a packet's data goes.
struct Chunk {
  uint64_t registration = 0;  // It is 0 in a packet without a chunk.
  uint64_t offset = 0;
  uint64_t flag_offset = 0;
  uint64_t flag = 0;  // It is stored after the data, unless it is 0.
  static auto Fields(auto& s) {
    return std::tie(s.registration, s.offset, s.flag_offset, s.flag);
  }
};

struct PacketHead {
  uint64_t job_secret = 0;
  int32_t rank = 0;
  uint64_t sequence = 0;  // It counts from 0, as UCX promises no order.
  Fin fin = Fin::kNone;
  Chunk chunk = {};
  static auto Fields(auto& s) {
    return std::tie(s.job_secret, s.rank, s.sequence, s.fin, s.chunk);
  }
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_PACKET_H_
