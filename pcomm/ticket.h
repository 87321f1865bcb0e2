// A ticket lets a receiver open a channel. The receiver sets the memory aside
// and gets a ticket, which it passes on in any way; whoever redeems it is the
// sender.
//
//   PCOMM_ASSIGN_OR_RETURN(auto issued,
//                          world.IssueTicket<float>({.capacity = 1024}));
//   PCOMM_RETURN_IF_ERROR(tickets.Send({&issued.ticket, 1}));
//   PCOMM_ASSIGN_OR_RETURN(auto message, issued.receiver.Receive());

#ifndef PCOMM_TICKET_H_
#define PCOMM_TICKET_H_

#include "pcomm/access.h"
#include "pcomm/core/ticket.h"
#include "pcomm/plain_data.h"
#include "pcomm/receiver.h"

namespace pcomm {

// It is a plain value that holds no address. It can be redeemed once, in the
// group that issued it. A default-constructed ticket is blank.
template <typename T, typename Header = NoHeader>
class Ticket {
 private:
  friend struct internal::Access;

  internal::TicketState state_;
};

template <typename T, typename Header>
inline constexpr bool kHoldsNoPointer<Ticket<T, Header>> = true;

template <typename T, typename Header = NoHeader>
struct [[nodiscard]] IssuedTicket {
  Receiver<T, Header> receiver;
  Ticket<T, Header> ticket;
};

}  // namespace pcomm

#endif  // PCOMM_TICKET_H_
