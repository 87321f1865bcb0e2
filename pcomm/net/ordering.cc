#include "pcomm/net/ordering.h"

#include <algorithm>
#include <vector>

namespace pcomm::internal {

bool IsRdma(std::string_view transport) {
  return transport.starts_with("rc_") || transport.starts_with("dc_") ||
         transport.starts_with("ud_") || transport == "srd";
}

WriteChoice ChooseWrites(std::span<const Lane> lanes, OrderingFacts facts) {
  using enum WriteMethod;
  // Beside another lane of the same card, a datagram lane carries no puts.
  std::vector<std::string_view> transports;
  for (const Lane& lane : lanes) {
    if (!lane.transport.starts_with("ud_") ||
        lane.device != lanes.front().device) {
      transports.push_back(lane.transport);
    }
  }
  if (transports.empty()) return {kChunks, "datagrams cannot carry puts"};
  if (transports.size() > 1) {
    if (facts.puts_are_forced && !facts.has_cards) {
      return {kFlushedPuts, "PCOMM_TRANSPORT asks for puts"};
    }
    if (std::ranges::any_of(transports, IsRdma)) {
      return {kChunks,
              "puts on several lanes have no order; for puts, name one card in "
              "UCX_NET_DEVICES"};
    }
    return {kChunks, "no RDMA card joins the two ranks"};
  }
  const std::string_view transport = transports.front();
  if (transport == "rc_verbs" ||
      (transport == "rc_mlx5" && facts.ucx_orders_mlx5)) {
    return {kFencedPuts, "a fence orders the puts on one queue pair"};
  }
  if (transport == "rc_mlx5" || transport == "dc_mlx5") {
    if (facts.puts_are_forced) {
      return {kFencedPuts,
              "PCOMM_TRANSPORT asks for puts, though on this lane a flag may "
              "pass its data"};
    }
    return {kChunks, transport == "rc_mlx5"
                         ? "a fence orders puts on mlx5 only from UCX 1.22 on"
                         : "a fence does not order puts on dc; for puts, set "
                           "UCX_TLS=rc"};
  }
  if (IsRdma(transport)) return {kChunks, "this transport keeps no order"};
  if (!facts.puts_are_forced) {
    return {kChunks, "no RDMA card joins the two ranks"};
  }
  return {transport == "tcp" ? kStreamedPuts : kFlushedPuts,
          "PCOMM_TRANSPORT asks for puts"};
}

}  // namespace pcomm::internal
