#include "pcomm/collective/counts.h"

#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/reductions.h"

namespace pcomm::collective_internal {
namespace {

uint64_t Fingerprint(uint64_t from, uint64_t to, size_t count) {
  return count == 0 ? 0 : Scramble(Scramble((from << 32 | to) + 1) ^ count);
}

// Tells each rank what it would get. One that expects otherwise fails the team,
// which ends the barrier that the others go on to.
absl::Status FindDisagreement(Team& team, const Purpose& purpose,
                              std::span<const PeerCounts> peers,
                              Countdown& wait) {
  const Topology& topology = team.topology();
  std::vector<size_t> counts(topology.size());
  std::vector<size_t> expected(topology.size());
  for (const PeerCounts& each : peers) {
    counts[each.peer] = each.sent;
    expected[each.peer] = each.expected;
  }
  const auto trade = [&](Planner& planner) {
    const Blocks blocks(sizeof(size_t));
    return planner.AllToAll(BytesOf(counts), blocks, BytesOf(counts), blocks);
  };
  const auto compare = [&](Planner& planner) {
    for (int peer = 0; peer < topology.size(); ++peer) {
      if (counts[peer] == expected[peer]) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("the group's ranks disagree: rank ", peer, " sends ",
                       counts[peer], " elements to rank ", topology.rank(),
                       ", which expects ", expected[peer]));
    }
    planner.Barrier();
    return absl::OkStatus();
  };
  PCOMM_RETURN_IF_ERROR(team.Run(purpose, trade, wait));
  return team.Run(purpose, compare, wait);
}

}  // namespace

absl::Status AgreeOnCounts(Team& team, Purpose purpose,
                           std::span<const PeerCounts> peers, Countdown& wait) {
  const int rank = team.topology().rank();
  // What one rank adds, its peer takes away.
  uint64_t balance[] = {0};
  for (const PeerCounts& each : peers) {
    balance[0] += Fingerprint(rank, each.peer, each.sent) -
                  Fingerprint(each.peer, rank, each.expected);
  }
  const Sum sum;
  purpose.reducer = Reducer::Of<uint64_t>(sum);
  purpose.reducer.name = Reduction::kNone;
  PCOMM_RETURN_IF_ERROR(team.Run(
      purpose,
      [&](Planner& planner) {
        planner.AllReduce(BytesOf(balance), BytesOf(balance));
        return absl::OkStatus();
      },
      wait));
  if (balance[0] == 0) return absl::OkStatus();
  return FindDisagreement(team, purpose, peers, wait);
}

}  // namespace pcomm::collective_internal
