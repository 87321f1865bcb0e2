// Why a flag cannot pass its data.
//
// A message is a payload and then a flag, and the reader takes the payload as
// soon as it sees the flag. UCX has no put with a signal, and promises no order
// between two puts. So pcomm puts only where UCX's source shows an order, and
// sends chunks everywhere else. Paths are under src/ of UCX 1.19 to 1.22.
//
// Chunks, on any transport. They are numbered active messages. The reader's own
// processor copies them in that order, and stores the flag last.
//
// Fenced puts, on one lane of rc_verbs, or of rc_mlx5 from UCX 1.22 on.
//
//  1. One lane is one queue pair, and UCX posts to it in the order of the
//     calls: what finds the queue full waits in line, and so does all that
//     follows (UCT_RC_CHECK_RES in uct/ib/rc/base/rc_ep.h).
//  2. A queue pair still lets a write pass an earlier one in two ways. On the
//     wire, mlx5 may route them apart. On the reader's PCIe bus, they may have
//     relaxed ordering, which UCX turns on for AMD EPYC.
//  3. A fence stops both. On one lane it never blocks, but marks the queue pair
//     (ucp_ep_rma_handle_fence in ucp/rma/rma.inl). The write that takes the
//     mark uses a key with strict PCIe ordering (uct_rc_ep_fence_put).
//     From 1.22 on it also has mlx5's strong-order bit
//     (uct_rc_mlx5_ep_fence_put). rc_verbs never asks for a queue pair that
//     reorders on the wire.
//  4. The mark goes to the next write that is posted, which would be the
//     payload if that were still in line. So the flag waits in pcomm until the
//     put before it has ended. A put that UCX copies ends when it is posted.
//     One that it does not copy ends a round trip later, so the last bytes of a
//     large payload go as a small put of their own, and by 1 prove that the
//     rest is posted too.
//
// A frame that must follow the puts, such as a channel's end, waits for a
// flush. The reader's card has then acknowledged them, and it reports the frame
// by a write with strict ordering.
//
// dc_mlx5 ignores a fence while the endpoint holds no initiator, and with
// several lanes a fence blocks for a round trip, while a flush shows nothing
// about a second card. Those take chunks.
//
// PCOMM_TRANSPORT=ucx-put also puts without RDMA, for tests. On one tcp lane,
// the reader copies the puts out of one socket in order. Elsewhere a flush goes
// before each flag, and ends only once a processor has copied the payload.

#ifndef PCOMM_NET_ORDERING_H_
#define PCOMM_NET_ORDERING_H_

#include <span>
#include <string>
#include <string_view>

namespace pcomm::internal {

// A lane is one of the connections that make up a UCX endpoint.
struct Lane {
  std::string transport;
  std::string device;
};

// Returns whether the transport runs on an RDMA card.
bool IsRdma(std::string_view transport);

enum class WriteMethod {
  kChunks,
  kFencedPuts,
  kStreamedPuts,  // The lane keeps the order by itself.
  kFlushedPuts,
};

struct WriteChoice {
  WriteMethod method;
  std::string_view reason;  // It is a literal, for people.
};

struct OrderingFacts {
  bool ucx_orders_mlx5 = false;  // UCX is 1.22 or later.
  bool puts_are_forced = false;
  // A fence counts for all endpoints of a worker, so one that may fence must
  // not put on several lanes anywhere.
  bool has_cards = false;
};

WriteChoice ChooseWrites(std::span<const Lane> lanes, OrderingFacts facts);

}  // namespace pcomm::internal

#endif  // PCOMM_NET_ORDERING_H_
