#ifndef PCOMM_CORE_TICKET_H_
#define PCOMM_CORE_TICKET_H_

#include <cstdint>

#include "pcomm/channel/compression/coding.h"

namespace pcomm::internal {

// Holds all that a sender needs to meet the receiver that issued a ticket. It
// has no address, so it can be sent.
struct TicketState {
  uint64_t job = 0;
  uint64_t group = 0;
  uint64_t serial = 0;
  uint64_t capacity = 0;
  int32_t depth = 0;
  int32_t receiver = 0;
  Coding coding = {};
};

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_TICKET_H_
