// These are the control frames of the channel protocol. Messages do not travel
// in frames, but through rings. A ring's id is chosen by its sender and never
// used again, so a late frame can only name a ring that is gone, and is then
// ignored.
//
//   sender                    receiver
//   Open      ------------>
//             <------------   Grant, or Refuse, which ends the ring
//   messages  ============>
//             <------------   credits
//             <------------   Stop, if the receiver's end goes first
//   End       ------------>
//             <------------   Release; the memory may be used again

#ifndef PCOMM_CHANNEL_FRAMES_H_
#define PCOMM_CHANNEL_FRAMES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>

#include "pcomm/base/status_on_wire.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/telemetry/traffic_counters.h"

namespace pcomm::internal {

// Says whom a ring is for.
enum class Purpose : uint8_t {
  kNamed,   // The receiver that claims `name` gets it.
  kTicket,  // The receiver that issued `ticket` gets it.
  kSpare,   // It follows a ring that the sender has outgrown.
  kLink,    // It carries tagged messages, and the peer's engine drains it.
};

enum class Ending : uint8_t {
  kClosed,
  kDropped,
  // Only End says this: the messages go on in the successor.
  kOutgrown,
  // Only Stop says these two: the receiver can no longer be opened.
  kRankLeft,
  kGroupDropped,
};

struct OpenFrame {
  // Returns what counters and traces call the channel.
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
  Coding coding = {};  // It has no effect on shared memory.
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
// compression/bandwidth_estimator.h.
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

using ChannelFrame =
    std::variant<OpenFrame, EndFrame, MessageBellFrame, GrantFrame, RefuseFrame,
                 CreditFrame, CreditBellFrame, StopFrame, ReleaseFrame,
                 ProbeStartFrame, ProbeEndFrame, PaceFrame>;

inline void SendFrame(PeerTable& peers, int peer, const ChannelFrame& frame,
                      Urgency urgency = Urgency::kNow) {
  peers.Send(peer, Protocol::kChannel, frame, urgency);
}

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_FRAMES_H_
