// All these TCP sockets are non-blocking, and are closed on exec.

#ifndef PCOMM_BOOT_RENDEZVOUS_TCP_H_
#define PCOMM_BOOT_RENDEZVOUS_TCP_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"

namespace pcomm::internal::rendezvous {

// Holds the bytes of a sockaddr.
using Endpoint = std::string;

// May wait for a name server.
absl::StatusOr<std::vector<Endpoint>> Resolve(const std::string& address);

// Listens for those who connect to `address`: on loopback if it is plainly
// that, and otherwise everywhere, because a name can mean another interface to
// other hosts. Holds nothing if the port is taken.
absl::StatusOr<Descriptor> Listen(const std::string& address, int port);

// Holds nothing if no connection waits.
absl::StatusOr<Descriptor> Accept(const Descriptor& listener);

// If connecting fails later, so does the first read.
absl::StatusOr<Descriptor> StartConnecting(const Endpoint& endpoint, int port);

}  // namespace pcomm::internal::rendezvous

#endif  // PCOMM_BOOT_RENDEZVOUS_TCP_H_
