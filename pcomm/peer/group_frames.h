#ifndef PCOMM_PEER_GROUP_FRAMES_H_
#define PCOMM_PEER_GROUP_FRAMES_H_

// The control frames by which the members of a group learn that one of them has
// dropped it or revoked it. Making a group takes no message. Two members come
// into contact when the first of them sends to the other or waits for it:
//
//   one member                      another
//   GroupHello    ------------>     notes the contact
//   channels and messages
//   GroupDropped  ------------>     fails the waits that need the first
//                 <------------     GroupDropped
//
// Each sends GroupDropped once, behind all else that it sent in the group. So a
// rank that has dropped a group can forget it once each contact has answered.
// If a hello comes later still, its lineage shows that the group is gone.

#include <cstdint>
#include <tuple>
#include <variant>
#include <vector>

#include "pcomm/base/status_on_wire.h"

namespace pcomm::internal {

// Describes the step from a group to one that was made from it.
struct Descent {
  // The family stands for the parent, the members and the purpose.
  uint64_t family = 0;
  // The parent had this many children of that family before.
  uint64_t serial = 0;
  static auto Fields(auto& s) { return std::tie(s.family, s.serial); }
};

// Names a group by its descent from an ancestor. With it, a rank can tell a
// group that it has dropped from one that it has yet to make.
struct Lineage {
  uint64_t ancestor = 0;
  // This is 1 if every member is known to have made the ancestor. It is 0 only
  // where a very long lineage was cut short.
  uint8_t anchored = 1;
  std::vector<Descent> descents = {};
  static auto Fields(auto& s) {
    return std::tie(s.ancestor, s.anchored, s.descents);
  }
};

struct GroupHelloFrame {
  Lineage group = {};
  static auto Fields(auto& s) { return std::tie(s.group); }
};

// Frames and tagged messages can overtake each other. So a rank that has sent
// such messages to the peer says this twice: in a frame, and behind them.
struct GroupDroppedFrame {
  uint64_t group = 0;
  uint8_t said_twice = 0;
  // This is 1 if receives or handlers have outlived the sender's Group.
  uint8_t still_receives = 0;
  static auto Fields(auto& s) {
    return std::tie(s.group, s.said_twice, s.still_receives);
  }
};

// Says that a group's waits are to fail, and perhaps those of its subgroups.
struct RevokeFrame {
  Lineage group = {};
  uint8_t with_subgroups = 0;
  uint8_t with_transfers = 0;
  StatusOnWire cause = {};
  static auto Fields(auto& s) {
    return std::tie(s.group, s.with_subgroups, s.with_transfers, s.cause);
  }
};

using GroupFrame =
    std::variant<GroupHelloFrame, GroupDroppedFrame, RevokeFrame>;

}  // namespace pcomm::internal

#endif  // PCOMM_PEER_GROUP_FRAMES_H_
