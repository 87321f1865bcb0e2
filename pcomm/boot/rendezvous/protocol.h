// Rank 0, the server, speaks this protocol with the other ranks, its clients.
//
// The server speaks first, so that a client sends nothing to another program
// that has one of the ports. The client answers the greeting with a Claim, and
// gets a Verdict. The rounds of launcher/protocol.h follow, with the server in
// place of the launcher. It stops listening once the first has ended.

#ifndef PCOMM_BOOT_RENDEZVOUS_PROTOCOL_H_
#define PCOMM_BOOT_RENDEZVOUS_PROTOCOL_H_

#include <cstdint>
#include <string_view>
#include <tuple>
#include <variant>

#include "pcomm/boot/launcher/protocol.h"

namespace pcomm::internal::rendezvous {

inline constexpr std::string_view kGreeting = "pcomm rendezvous, version 1";

struct Claim {
  std::string_view job;
  uint32_t size;
  uint32_t rank;
  // Of two that claim one rank, the one that has waited longer is more likely
  // left over from an earlier run.
  uint64_t waited_microseconds;
  // All of a client's calls share it, as several addresses may lead to one
  // server.
  uint64_t nonce = 0;

  static auto Fields(auto& s) {
    return std::tie(s.job, s.size, s.rank, s.waited_microseconds, s.nonce);
  }
};

struct Welcome {
  static auto Fields(auto&) { return std::tie(); }
};

// AlreadyExists is final. After any other refusal the client looks further.
using Verdict = std::variant<launcher::Refusal, Welcome>;

}  // namespace pcomm::internal::rendezvous

#endif  // PCOMM_BOOT_RENDEZVOUS_PROTOCOL_H_
