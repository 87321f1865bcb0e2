#include "pcomm/mpi/check/standstill.h"

#include <algorithm>
#include <optional>
#include <set>

namespace pcomm::mpi_internal::check {
namespace {

Tally TallyOf(const Standstill& standstill, int peer) {
  const auto found =
      std::ranges::lower_bound(standstill.tallies, peer, {}, &Tally::peer);
  return found != standstill.tallies.end() && found->peer == peer ? *found
                                                                  : Tally();
}

uint64_t CollectivesEntered(const Standstill& standstill, uint64_t context) {
  const auto found = std::ranges::lower_bound(standstill.counts, context, {},
                                              &CollectiveCount::context);
  return found != standstill.counts.end() && found->context == context
             ? found->entered
             : 0;
}

bool Matches(const Offer& send, int sender, const Offer& receive,
             int receiver) {
  return send.context == receive.context && send.peer == receiver &&
         (receive.peer == sender || receive.peer == Offer::kAny) &&
         (receive.tag == send.tag || receive.tag == Offer::kAny);
}

class WaitGraph {
 public:
  // Takes all ranks for stuck, and then frees those that a free rank or an
  // operation under way can help.
  explicit WaitGraph(const Standstills& standstills)
      : standstills_(standstills) {
    for (const auto& [rank, standstill] : standstills) {
      if (!standstill.needs.empty()) stuck_.insert(rank);
    }
    for (size_t before = 0; before != stuck_.size();) {
      before = stuck_.size();
      for (const auto& entry : standstills) {
        const int rank = entry.first;
        if (IsStuck(rank) &&
            std::ranges::any_of(entry.second.needs, [&](const Need& need) {
              return !Culprit(rank, need);
            }))
          stuck_.erase(rank);
      }
    }
  }

  bool IsStuck(int rank) const { return stuck_.contains(rank); }

  // Returns a stuck peer because of which the need cannot be met.
  std::optional<int> Culprit(int rank, const Need& need) const {
    std::optional<int> culprit;
    for (const int peer : need.peers) {
      if (IsStuck(peer) && !HasDoneItsPart(peer, rank, need)) {
        if (culprit.value_or(rank) == rank) culprit = peer;
      } else if (need.offer.kind != Offer::kCollective) {
        return std::nullopt;
      }
    }
    return culprit;
  }

 private:
  bool HasDoneItsPart(int peer, int rank, const Need& need) const {
    const Standstill& theirs = standstills_.at(peer);
    if (need.offer.kind == Offer::kCollective)
      return CollectivesEntered(theirs, need.offer.context) >= need.collective;
    const bool sends = need.offer.kind == Offer::kSend;
    const Tally own = TallyOf(standstills_.at(rank), peer);
    const Tally other = TallyOf(theirs, rank);
    if (sends ? own.sent != other.received : own.received != other.sent)
      return true;
    return std::ranges::any_of(theirs.offers, [&](const Offer& offer) {
      return sends ? offer.kind == Offer::kReceive &&
                         Matches(need.offer, rank, offer, peer)
                   : offer.kind == Offer::kSend &&
                         Matches(offer, peer, need.offer, rank);
    });
  }

  const Standstills& standstills_;
  std::set<int> stuck_;
};

}  // namespace

std::vector<int> FindDeadlock(const Standstills& standstills, int rank) {
  const WaitGraph graph(standstills);
  std::vector<int> path;
  if (!graph.IsStuck(rank)) return path;
  while (std::ranges::count(path, rank) == 0) {
    path.push_back(rank);
    rank =
        graph.Culprit(rank, standstills.at(rank).needs.front()).value_or(rank);
  }
  path.erase(path.begin(), std::ranges::find(path, rank));
  return path;
}

}  // namespace pcomm::mpi_internal::check
