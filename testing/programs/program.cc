#include "testing/programs/program.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/time/time.h"
#include "testing/programs/dice.h"
#include "testing/programs/scenes.h"

namespace pcomm::programs {
namespace {

constexpr size_t kHeadBytes = 24;
constexpr size_t kBytesPerScene = 16;
constexpr size_t kMostScenes = 32;
constexpr size_t kCasts = 3;

std::vector<uint8_t> TakeBytes(std::span<const uint8_t>& bytes, size_t count) {
  const auto taken = bytes.first(std::min(count, bytes.size()));
  bytes = bytes.subspan(taken.size());
  return {taken.begin(), taken.end()};
}

// `count` different ranks below `size`, in any order.
std::vector<Rank> DrawRanks(Dice& dice, size_t count, size_t size) {
  std::vector<Rank> ranks = RanksBelow(size);
  for (size_t i = 0; i < count; ++i) {
    std::swap(ranks[i], ranks[dice.Between(i, size - 1)]);
  }
  ranks.resize(count);
  return ranks;
}

testing::SimulationOptions DrawOptions(Dice& dice, int most_ranks,
                                       size_t scenes) {
  const auto between = [&](int least, int most) {
    return static_cast<int>(dice.Between(least, most));
  };
  testing::SimulationOptions options;
  options.ranks =
      between(2, dice.OneIn(4) ? most_ranks : std::min(most_ranks, 5));
  options.hosts = dice.OneIn(3) ? 1 : between(2, options.ranks);
  options.progress_thread = dice.OneIn(5);
  if (dice.OneIn(3)) options.unexpected_budget = dice.Below(3) * 20'000;
  if (dice.OneIn(4)) options.latency = absl::Nanoseconds(100 * between(1, 200));
  options.kills = dice.OneIn(2) ? between(1, std::min(options.ranks, 3)) : 0;
  options.partitions = dice.OneIn(5) && options.hosts > 1 ? 1 : 0;
  options.shortages = dice.OneIn(5) ? between(1, 3) : 0;
  // A rank that refuses a channel, or gives up a link, for lack of memory is
  // not told so itself, and may wait for ever. Other runs must need no timeout.
  if (options.shortages > 0) options.timeout = absl::Hours(1);
  options.time_limit = absl::Hours(100);
  options.faults_within = absl::Microseconds((scenes + 1) << between(2, 7));
  options.seed = dice.Below(size_t{1} << 32);
  return options;
}

Scene DrawScene(std::vector<uint8_t> bytes, const Program& program) {
  constexpr ptrdiff_t kUsedHere = 4;
  Dice dice(0, bytes);
  Scene scene = {.kind = dice.Below(SceneKinds().size()),
                 .cast = dice.Below(kCasts),
                 .players = {},
                 .choices = std::move(bytes)};
  std::ranges::rotate(
      scene.choices,
      scene.choices.begin() + std::min(kUsedHere, std::ssize(scene.choices)));
  const size_t size = program.casts[scene.cast].size();
  const size_t players = SceneKinds()[scene.kind].players;
  scene.players = players == SceneKind::kWholeCast
                      ? RanksBelow(size)
                      : DrawRanks(dice, players, size);
  return scene;
}

}  // namespace

RankSet Program::PlayersOf(const Scene& scene) const {
  RankSet ranks;
  for (const Rank player : scene.players) {
    ranks.set(casts[scene.cast][player.value()].value());
  }
  return ranks;
}

Program ProgramOfBytes(std::span<const uint8_t> bytes, int most_ranks) {
  Dice dice(0, TakeBytes(bytes, kHeadBytes));
  const size_t scenes = std::min(bytes.size() / kBytesPerScene, kMostScenes);
  Program program;
  program.options = DrawOptions(dice, most_ranks, scenes);
  const size_t ranks = program.options.ranks;
  program.casts.push_back(RanksBelow(ranks));
  while (program.casts.size() < kCasts) {
    program.casts.push_back(DrawRanks(dice, dice.Between(2, ranks), ranks));
  }
  while (program.scenes.size() < scenes) {
    program.scenes.push_back(
        DrawScene(TakeBytes(bytes, kBytesPerScene), program));
  }
  return program;
}

Program ProgramOfSeed(uint64_t seed, int most_ranks) {
  std::mt19937_64 random(seed);
  std::vector<uint8_t> bytes(kHeadBytes + (2 + random() % 14) * kBytesPerScene);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
  Program program = ProgramOfBytes(bytes, most_ranks);
  program.options.seed = seed;
  return program;
}

}  // namespace pcomm::programs
