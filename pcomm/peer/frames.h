// The control frames of the channel protocol. Messages do not travel in frames,
// but through rings. A ring's id is chosen by its sender and never used again,
// so a late frame can only name a ring that is gone, and is then ignored.
//
//   sender                    receiver
//   Open      ------------>
//             <------------   Grant, or Refuse, which ends the ring
//   messages  ============>
//             <------------   credits
//             <------------   Stop, if the receiver's end goes first
//   End       ------------>
//             <------------   Release; the memory may be used again

#ifndef PCOMM_PEER_FRAMES_H_
#define PCOMM_PEER_FRAMES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>

#include "absl/status/status.h"
#include "pcomm/base/status_on_wire.h"
#include "pcomm/datatype/message_type.h"
#include "pcomm/peer/group_frames.h"
#include "pcomm/telemetry/traffic_counters.h"

namespace pcomm::internal {

inline constexpr size_t kMaxNameSize = 255;

enum class Purpose : uint8_t {
  kNamed,   // For the receiver that claims `name`.
  kTicket,  // For the receiver that issued `ticket`.
  kSpare,   // To follow a ring that the sender has outgrown.
  kLink,    // For the peer's engine, which always drains it.
};

enum class Ending : uint8_t {
  kClosed,
  kDropped,
  kOutgrown,  // In End only: the messages go on in the successor.
  // These two are for Stop only: the receiver can no longer be opened.
  kRankLeft,
  kGroupDropped,
};

struct OpenFrame {
  // What counters and traces call the channel.
  std::string_view account_name() const {
    if (purpose == Purpose::kLink) return TrafficCounters::kTagged;
    return purpose == Purpose::kTicket ? TrafficCounters::kTicket : name;
  }

  uint64_t ring = 0;
  Purpose purpose = Purpose::kNamed;
  uint64_t group = 0;
  std::string name = {};
  uint64_t ticket = 0;
  MessageType type = {};
  uint64_t capacity = 0;
  uint32_t depth = 0;
  // A carrier that shares memory has one ring, which the sender provides; so it
  // can send at once. On the others each end has its own, and Grant has the
  // key.
  std::string key = {};
  std::string shared_slots_key = {};  // See RingExtras.
  uint64_t shared_slots_size = 0;
  Coding coding = {};  // Of no effect on shared memory.
  static auto Fields(auto& s) {
    return std::tie(s.ring, s.purpose, s.group, s.name, s.ticket, s.type,
                    s.capacity, s.depth, s.key, s.shared_slots_key,
                    s.shared_slots_size, s.coding);
  }
};

struct EndFrame {
  uint64_t ring = 0;
  Ending ending = Ending::kClosed;
  uint64_t sent = 0;
  uint64_t successor = 0;
  static auto Fields(auto& s) {
    return std::tie(s.ring, s.ending, s.sent, s.successor);
  }
};

// Answers the reader's doorbell.
struct MessageBellFrame {
  uint64_t ring = 0;
  static auto Fields(auto& s) { return std::tie(s.ring); }
};

struct GrantFrame {
  uint64_t ring = 0;
  std::string key = {};
  static auto Fields(auto& s) { return std::tie(s.ring, s.key); }
};

struct RefuseFrame {
  uint64_t ring = 0;
  StatusOnWire cause = {};
  static auto Fields(auto& s) { return std::tie(s.ring, s.cause); }
};

// Stands for the credit word, where the ends share no memory.
struct CreditFrame {
  uint64_t ring = 0;
  uint32_t slot = 0;
  uint64_t sequence = 0;
  static auto Fields(auto& s) { return std::tie(s.ring, s.slot, s.sequence); }
};

// Answers the writer's doorbell.
struct CreditBellFrame {
  uint64_t ring = 0;
  static auto Fields(auto& s) { return std::tie(s.ring); }
};

struct StopFrame {
  uint64_t ring = 0;
  Ending ending = Ending::kClosed;
  uint64_t received = 0;
  static auto Fields(auto& s) { return std::tie(s.ring, s.ending, s.received); }
};

struct ReleaseFrame {
  uint64_t ring = 0;
  static auto Fields(auto& s) { return std::tie(s.ring); }
};

// These two enclose a write, so that its receiver can time the wire; see
// packing/wire_gauge.h.
struct ProbeStartFrame {
  uint64_t ring = 0;
  static auto Fields(auto& s) { return std::tie(s.ring); }
};
struct ProbeEndFrame {
  uint64_t ring = 0;
  static auto Fields(auto& s) { return std::tie(s.ring); }
};

// Answers them, in nanoseconds.
struct PaceFrame {
  uint64_t ring = 0;
  int64_t between_frames = 0;
  // These two are totals.
  int64_t away = 0;
  int64_t decoding = 0;
  static auto Fields(auto& s) {
    return std::tie(s.ring, s.between_frames, s.away, s.decoding);
  }
};

using Frame =
    std::variant<OpenFrame, EndFrame, MessageBellFrame, GrantFrame, RefuseFrame,
                 CreditFrame, CreditBellFrame, StopFrame, ReleaseFrame,
                 RevokeFrame, GroupHelloFrame, GroupDroppedFrame,
                 ProbeStartFrame, ProbeEndFrame, PaceFrame>;

}  // namespace pcomm::internal

#endif  // PCOMM_PEER_FRAMES_H_
