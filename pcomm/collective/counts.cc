#include "pcomm/collective/counts.h"

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/context.h"
#include "pcomm/collective/planner.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::collective_internal {
namespace {

uint64_t Fingerprint(uint64_t from, uint64_t to, size_t count) {
  return count == 0 ? 0 : Scramble(Scramble((from << 32 | to) + 1) ^ count);
}

}  // namespace

// Tells each rank what it would get. A rank that expects otherwise fails the
// context, which ends the barrier that the others go on to.
absl::Status FindDisagreement(CollectiveContext& context, CollectiveArgs args,
                              PeerCountsList peers, const Deadline& deadline) {
  args.reducer = XorReducer();
  const Topology& topology = context.topology();
  std::vector<size_t> counts(topology.size());
  std::vector<size_t> expected(topology.size());
  for (size_t index = 0; index < peers.size; ++index) {
    const PeerCounts each = peers.at(index);
    counts[each.peer] = each.sent;
    expected[each.peer] = each.expected;
  }
  const auto trade = [&](Planner& planner) {
    const Slice all = {BufferId::kOutput, 0, BytesOf(counts).size()};
    const Blocks blocks(sizeof(size_t));
    planner.AllToAll(all, blocks, all, blocks);
  };
  PCOMM_RETURN_IF_ERROR(context.Run(args, ArgumentCheck::kRun, trade,
                                    {.out = BytesOf(counts)}, deadline));
  for (int peer = 0; peer < topology.size(); ++peer) {
    if (counts[peer] == expected[peer]) continue;
    return context.Fail(
        NameOf(args.collective),
        CountsDifferError(peer, counts[peer], topology.rank(), expected[peer]));
  }
  return context.Run(
      args, ArgumentCheck::kRun, [](Planner& planner) { planner.Barrier(); },
      {}, deadline);
}

absl::Status CountsDifferError(int from, size_t sent, int to, size_t expected) {
  return absl::InvalidArgumentError(
      absl::StrCat("the group's ranks disagree: rank ", from, " sends ", sent,
                   " elements to rank ", to, ", which expects ", expected));
}

uint64_t CountChecksum(int rank, PeerCountsList peers) {
  uint64_t checksum = 0;
  for (size_t index = 0; index < peers.size; ++index) {
    const PeerCounts each = peers.at(index);
    checksum ^= Fingerprint(rank, each.peer, each.sent) ^
                Fingerprint(each.peer, rank, each.expected);
  }
  return checksum;
}

absl::Status AgreeOnCounts(CollectiveContext& context, CollectiveArgs args,
                           PeerCountsList peers, const Deadline& deadline) {
  uint64_t checksum[] = {CountChecksum(context.topology().rank(), peers)};
  args.reducer = XorReducer();
  PCOMM_RETURN_IF_ERROR(
      context.RunInCheck(args, BytesOf(checksum), BytesOf(checksum), deadline));
  if (checksum[0] == 0) return absl::OkStatus();
  return FindDisagreement(context, args, peers, deadline);
}

}  // namespace pcomm::collective_internal
