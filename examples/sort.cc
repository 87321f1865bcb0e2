// Sample sort. Each rank starts with random keys, and ends with a sorted run of
// them that lies wholly below the next rank's.
//
//   tools/bazel run //examples:sort -- --keys=1000000

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "pcomm/pcomm.h"

ABSL_FLAG(uint32_t, keys, 200'000, "How many keys each rank starts with.");

namespace {

using Keys = std::vector<uint64_t>;

// How many of the sorted `keys` go to each rank.
absl::StatusOr<std::vector<size_t>> Divide(pcomm::Group& world,
                                           const Keys& keys) {
  constexpr size_t kSamplesPerRank = 64;
  Keys own(kSamplesPerRank);
  for (size_t i = 0; i < own.size() && !keys.empty(); ++i) {
    own[i] = keys[i * keys.size() / own.size()];
  }
  Keys samples(own.size() * world.size());
  PCOMM_RETURN_IF_ERROR(pcomm::AllGather(world, own, samples));
  std::ranges::sort(samples);

  std::vector<size_t> counts;
  auto first = keys.begin();
  for (int rank = 1; rank < world.size(); ++rank) {
    const auto end =
        std::lower_bound(first, keys.end(), samples[rank * own.size()]);
    counts.push_back(end - std::exchange(first, end));
  }
  counts.push_back(keys.end() - first);
  return counts;
}

absl::StatusOr<Keys> Sort(pcomm::Group& world, Keys keys) {
  std::ranges::sort(keys);
  PCOMM_ASSIGN_OR_RETURN(const std::vector<size_t> leaving,
                         Divide(world, keys));
  std::vector<size_t> coming(world.size());
  PCOMM_RETURN_IF_ERROR(pcomm::AllToAll(world, leaving, coming));
  Keys run(std::reduce(coming.begin(), coming.end()));
  PCOMM_RETURN_IF_ERROR(
      pcomm::AllToAllUneven(world, keys, leaving, run, coming));
  std::ranges::sort(run);
  return run;
}

// The same before and after, unless a key was lost, doubled or changed.
absl::StatusOr<uint64_t> Fingerprint(pcomm::Group& world, const Keys& keys) {
  return pcomm::AllReduce(world, std::reduce(keys.begin(), keys.end()),
                          pcomm::Sum());
}

absl::StatusOr<bool> RunsAreInOrder(pcomm::Group& world, const Keys& run) {
  std::array<uint64_t, 1> highest = {run.empty() ? 0 : run.back()};
  PCOMM_RETURN_IF_ERROR(
      pcomm::ExclusiveScan(world, highest, highest, 0, pcomm::Max()));
  return pcomm::AllReduce(world, run.empty() || run.front() >= highest[0],
                          pcomm::Min());
}

absl::Status Run(size_t count) {
  PCOMM_ASSIGN_OR_RETURN(pcomm::Job job, pcomm::Job::Join());
  pcomm::Group& world = job.world();
  Keys keys(count);
  std::ranges::generate(keys, std::mt19937_64(world.rank().value()));

  PCOMM_ASSIGN_OR_RETURN(const uint64_t before, Fingerprint(world, keys));
  PCOMM_ASSIGN_OR_RETURN(const Keys run, Sort(world, std::move(keys)));
  PCOMM_ASSIGN_OR_RETURN(const uint64_t after, Fingerprint(world, run));
  PCOMM_ASSIGN_OR_RETURN(const bool in_order, RunsAreInOrder(world, run));
  if (before != after || !in_order) {
    return absl::DataLossError("keys were lost, or are out of order");
  }
  PCOMM_ASSIGN_OR_RETURN(const size_t longest,
                         pcomm::AllReduce(world, run.size(), pcomm::Max()));
  if (world.rank() == pcomm::Rank(0)) {
    absl::PrintF("sort: %d keys are in order; the longest run has %d\n",
                 count * world.size(), longest);
  }
  return std::move(job).Leave();
}

}  // namespace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = Run(absl::GetFlag(FLAGS_keys));
  if (!status.ok()) absl::FPrintF(stderr, "sort: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
