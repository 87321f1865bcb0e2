// A standstill is what a rank that waits tells the others. From those of
// several ranks, anyone can see whether they wait for each other. All ranks
// here are those of MPI_COMM_WORLD.
//
// The standstills need not be of one moment. The first of these ranks to go on
// would need an operation that another had started before it stood still, and
// that shows as an offer, in a tally or in a count.

#ifndef PCOMM_MPI_CHECK_STANDSTILL_H_
#define PCOMM_MPI_CHECK_STANDSTILL_H_

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "pcomm/mpi/check/site.h"

namespace pcomm::mpi_internal::check {

// A step is a call in MPI's words.
struct Step {
  std::string text;
  Site site;

  static auto Fields(auto& s) { return std::tie(s.text, s.site); }
};

// An offer is an operation that has not ended.
struct Offer {
  enum Kind : uint8_t { kSend, kReceive, kProbe, kCollective };
  static constexpr int32_t kAny = -1;

  Kind kind = kSend;
  uint64_t context = 0;  // It names the communicator.
  int32_t peer = kAny;
  int32_t tag = kAny;

  static auto Fields(auto& s) {
    return std::tie(s.kind, s.context, s.peer, s.tag);
  }
};

// A need is an offer that the rank waits for. A message needs one of the peers,
// and a collective all.
struct Need {
  Offer offer;
  std::vector<int32_t> peers;
  Step step;
  uint64_t collective = 0;  // It is the communicator's so-manieth.

  static auto Fields(auto& s) {
    return std::tie(s.offer, s.peers, s.step, s.collective);
  }
};

// Sums up the serial numbers of the messages to and from a peer that have
// ended. The two ranks' sums differ while one is on its way.
struct Tally {
  int32_t peer = 0;
  uint64_t sent = 0;
  uint64_t received = 0;

  static auto Fields(auto& s) { return std::tie(s.peer, s.sent, s.received); }
};

struct CollectiveCount {
  uint64_t context = 0;
  uint64_t entered = 0;

  static auto Fields(auto& s) { return std::tie(s.context, s.entered); }
};

struct Standstill {
  Step call = {};
  uint8_t polls = 0;  // It only tests again and again, and so might give up.
  std::vector<Need> needs = {};  // Any one of them lets it go on.
  std::vector<Offer> offers = {};
  // These two are sorted by their first field.
  std::vector<Tally> tallies = {};
  std::vector<CollectiveCount> counts = {};

  static auto Fields(auto& s) {
    return std::tie(s.call, s.polls, s.needs, s.offers, s.tallies, s.counts);
  }
};

// A rank that is not listed may be running.
using Standstills = std::map<int, Standstill>;

// Returns ranks that can never go on, of which each waits for the next and the
// last for the first. `rank` is one of them, or waits for them. The result is
// empty if it may go on.
std::vector<int> FindDeadlock(const Standstills& standstills, int rank);

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_STANDSTILL_H_
