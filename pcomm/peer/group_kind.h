// The layers above the engine need these two descriptions of a group, and
// nothing else of the group table.

#ifndef PCOMM_PEER_GROUP_KIND_H_
#define PCOMM_PEER_GROUP_KIND_H_

#include <cstdint>

namespace pcomm::internal {

enum class GroupKind : uint8_t {
  kUser,      // The program has made it.
  kLibrary,   // It holds the traffic of collectives or of a multicast.
  kRecovery,  // It serves Shrink, so no revocation of an ancestor reaches it.
  // It is an MPI communicator. A receive there outlasts the members that drop
  // it, since a program may poll or cancel one that nothing will match. Its
  // revocation reaches the library's groups that were made from it.
  kCommunicator,
};

constexpr bool IsProgramsOwn(GroupKind kind) {
  return kind == GroupKind::kUser || kind == GroupKind::kCommunicator;
}

// Says how far a revocation reaches, beyond the group's own channels and its
// tagged messages that are not matched.
struct RevocationScope {
  // It reaches all groups that were made from the group.
  bool subgroups = false;
  // It ends every other wait too, also one for a transfer that a peer has
  // begun.
  bool transfers = false;

  bool operator==(const RevocationScope&) const = default;
};

}  // namespace pcomm::internal

#endif  // PCOMM_PEER_GROUP_KIND_H_
