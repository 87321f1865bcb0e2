// These contests of collectives take any number of ranks. Each rank that
// contributes writes every word first, and each that gets a result reads every
// word.

#ifndef PCOMM_TOOLS_BENCHMARKS_COLLECTIVE_CONTESTS_H_
#define PCOMM_TOOLS_BENCHMARKS_COLLECTIVE_CONTESTS_H_

#include <cstddef>
#include <string_view>

#include "pcomm/pcomm.h"

namespace pcomm::race {

// Says where a contest is held, and on how many bytes: those of the array, or
// of one rank's block in it.
struct CollectiveCase {
  Group& world;
  std::string_view row;
  size_t bytes;
};

void RaceBroadcasts(const CollectiveCase& contest);
void RaceAllReduces(const CollectiveCase& contest);
void RaceReduceScatters(const CollectiveCase& contest);
void RaceAllGathers(const CollectiveCase& contest);
void RaceAllToAlls(const CollectiveCase& contest);

}  // namespace pcomm::race

#endif  // PCOMM_TOOLS_BENCHMARKS_COLLECTIVE_CONTESTS_H_
