// A generated program: scenes, each of which some ranks play together.
//
// Every rank goes through the scenes in order and skips those that it is not
// in, so many run at once and none can deadlock. A scene must end on each
// survivor whoever dies in it, and later scenes among the survivors must then
// go well.

#ifndef PCOMM_TESTING_PROGRAMS_PROGRAM_H_
#define PCOMM_TESTING_PROGRAMS_PROGRAM_H_

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "pcomm/pcomm.h"
#include "pcomm/testing/simulator.h"

namespace pcomm::programs {

inline constexpr int kMostRanks = 16;

// Of the job.
using RankSet = std::bitset<kMostRanks>;

struct Scene {
  size_t kind;  // An index into SceneKinds.
  size_t cast;
  // Its players' ranks in the cast. In a scene of two they have different
  // parts.
  std::vector<Rank> players;
  std::vector<uint8_t> choices;
};

struct Program {
  testing::SimulationOptions options;
  // The members of the groups that last through the program. The first is the
  // world.
  std::vector<std::vector<Rank>> casts;
  std::vector<Scene> scenes;

  RankSet PlayersOf(const Scene& scene) const;
};

// Any bytes are a program; more bytes make more scenes.
Program ProgramOfBytes(std::span<const uint8_t> bytes,
                       int most_ranks = kMostRanks);
Program ProgramOfSeed(uint64_t seed, int most_ranks = kMostRanks);

}  // namespace pcomm::programs

#endif  // PCOMM_TESTING_PROGRAMS_PROGRAM_H_
