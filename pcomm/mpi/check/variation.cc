#include "pcomm/mpi/check/variation.h"

#include <chrono>
#include <numeric>
#include <random>
#include <thread>

#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/process.h"

namespace pcomm::mpi_internal::check {
namespace {

struct Dice {
  std::mt19937_64 generator;
  uint64_t chances = 0;  // It has had so many to dawdle.
};

constinit Immortal<std::optional<Dice>> dice;

}  // namespace

void SetSeed(std::optional<uint64_t> seed) {
  dice.value.reset();
  if (!seed) return;
  std::seed_seq seeds = {*seed, *seed >> 32,
                         static_cast<uint64_t>(World().rank)};
  dice.value = Dice{std::mt19937_64(seeds)};
}

bool Varies() { return dice.value.has_value(); }

void Dawdle() {
  // After so many sleeps, their number grows only as a logarithm.
  constexpr uint64_t kCertainSleeps = 128;
  constexpr uint64_t kMostMicroseconds = 2000;
  if (!dice.value) return;
  auto& [generator, chances] = *dice.value;
  if (generator() % ++chances >= kCertainSleeps) return;
  const std::chrono::microseconds time(generator() % kMostMicroseconds);
  Unlocked([&] { std::this_thread::sleep_for(time); });
}

std::vector<int> RandomOrder(int count) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (dice.value) std::ranges::shuffle(order, dice.value->generator);
  return order;
}

}  // namespace pcomm::mpi_internal::check
