// Unix stream sockets with abstract names. Such a name is no file, vanishes
// with its process, and is reachable only within one network namespace. All
// sockets here are non-blocking and close on exec.

#ifndef PCOMM_BASE_LOCAL_SOCKET_H_
#define PCOMM_BASE_LOCAL_SOCKET_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"

namespace pcomm::internal {

// Bits from the kernel's generator, which differ in a forked child too.
uint64_t RandomBits();

// A name that no other socket has, on any machine.
std::string UniqueSocketName();

absl::StatusOr<Descriptor> ListenOn(std::string_view name);

// Whether a socket of that name exists within this process's reach.
absl::StatusOr<bool> IsWithinReach(std::string_view name);

// Empty while the listener's queue is full. Unavailable if nobody listens.
absl::StatusOr<std::optional<Descriptor>> ConnectTo(std::string_view name);

// The next waiting connection of this user, if any. Other users' are dropped.
absl::StatusOr<std::optional<Descriptor>> AcceptFrom(
    const Descriptor& listener);

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_LOCAL_SOCKET_H_
