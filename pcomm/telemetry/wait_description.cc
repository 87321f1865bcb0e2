#include "pcomm/telemetry/wait_description.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace pcomm::internal {
namespace {

// Ranks of which each waits for the next, the last being the first; or none.
std::vector<int> FindCycle(
    std::span<const std::vector<WaitDescription>> waits_by_rank) {
  enum class State : uint8_t { kNew, kOnPath, kDone };
  const int ranks = static_cast<int>(waits_by_rank.size());
  std::vector<State> states(ranks, State::kNew);
  std::vector<std::vector<int>> untried(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    for (const WaitDescription& wait : waits_by_rank[rank]) {
      untried[rank].insert(untried[rank].end(), wait.peers.rbegin(),
                           wait.peers.rend());
    }
  }
  for (int start = 0; start < ranks; ++start) {
    for (std::vector<int> path = {start}; !path.empty();) {
      const int rank = path.back();
      states[rank] = untried[rank].empty() ? State::kDone : State::kOnPath;
      if (states[rank] == State::kDone) {
        path.pop_back();
        continue;
      }
      const int peer = untried[rank].back();
      untried[rank].pop_back();
      if (peer < 0 || peer >= ranks || states[peer] == State::kDone) continue;
      path.push_back(peer);
      if (states[peer] == State::kOnPath) {
        return {std::ranges::find(path, peer), path.end()};
      }
    }
  }
  return {};
}

}  // namespace

std::string Sentence(int rank, const WaitDescription& wait) {
  return absl::StrCat("rank ", rank, " waits ", wait.what,
                      wait.hint.empty() ? "" : "; ", wait.hint);
}

std::string ExplainHang(
    std::span<const std::vector<WaitDescription>> waits_by_rank) {
  std::vector<std::string> lines;
  for (int rank = 0; std::cmp_less(rank, waits_by_rank.size()); ++rank) {
    for (const WaitDescription& wait : waits_by_rank[rank]) {
      lines.push_back(Sentence(rank, wait));
    }
    if (waits_by_rank[rank].empty()) {
      lines.push_back(absl::StrCat("rank ", rank, " does not wait in pcomm"));
    }
  }
  if (const std::vector<int> cycle = FindCycle(waits_by_rank); !cycle.empty()) {
    lines.push_back("the waits form a cycle: rank " +
                    absl::StrJoin(cycle, " -> rank "));
  }
  return absl::StrJoin(lines, "\n");
}

}  // namespace pcomm::internal
