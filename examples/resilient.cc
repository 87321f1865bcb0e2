// Counts the walks of a given length that end at each node of a graph. Every
// rank has all the counts, and in each step computes the next ones for its
// share of the nodes. Some ranks kill themselves on the way; the others shrink
// their group, share the nodes out anew, and still get what a serial run gets.
//
//   tools/bazel build //tools:pcomm //examples:resilient
//   bazel-bin/tools/pcomm run -n 4 --keep-going -- bazel-bin/examples/resilient

#include <algorithm>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "pcomm/pcomm.h"

ABSL_FLAG(int, nodes, 10'000, "The size of the graph.");
ABSL_FLAG(int, steps, 200, "The length of the walks.");
ABSL_FLAG(std::vector<std::string>, kill, {"0"},
          "The ranks that kill themselves, halfway through.");

namespace {

using Counts = std::vector<uint64_t>;  // By node. They wrap around.

struct Walks {
  int length = 0;
  Counts counts;
};

// Each node has three edges that lead to it, but every fifth only two.
Counts NextCounts(const Counts& counts, size_t first, size_t end) {
  const size_t nodes = counts.size();
  Counts next;
  for (size_t node = first; node < end; ++node) {
    next.push_back(counts[(node + 1) % nodes] + counts[node * node % nodes] +
                   (node % 5 == 0 ? 0 : counts[node / 2]));
  }
  return next;
}

absl::Status Step(pcomm::Group& group, Walks& walks) {
  const auto first_of = [&](size_t rank) {
    return walks.counts.size() * rank / group.size();
  };
  std::vector<size_t> shares(group.size());
  for (size_t rank = 0; rank < shares.size(); ++rank) {
    shares[rank] = first_of(rank + 1) - first_of(rank);
  }
  const size_t self = group.rank().value();
  const Counts own =
      NextCounts(walks.counts, first_of(self), first_of(self + 1));
  // A collective that fails spoils its output, so that is not the state itself.
  Counts next(walks.counts.size());
  PCOMM_RETURN_IF_ERROR(pcomm::AllGatherUneven(group, own, next, shares));
  walks = {walks.length + 1, std::move(next)};
  return absl::OkStatus();
}

// A step may have ended well on some survivors only, and the others follow
// them.
absl::Status CatchUp(pcomm::Group& group, Walks& walks) {
  PCOMM_ASSIGN_OR_RETURN(
      const auto furthest,
      pcomm::AllReduce(group,
                       pcomm::Located<int>{walks.length, group.rank().value()},
                       pcomm::Max()));
  Counts counts = walks.counts;
  PCOMM_RETURN_IF_ERROR(pcomm::Broadcast(
      group, counts, pcomm::Rank(static_cast<int>(furthest.location))));
  walks = {furthest.value, std::move(counts)};
  return absl::OkStatus();
}

absl::Status WalkOn(pcomm::Group& group, Walks& walks, int steps, bool dies) {
  PCOMM_RETURN_IF_ERROR(CatchUp(group, walks));
  while (walks.length < steps) {
    if (dies && walks.length >= steps / 2) std::raise(SIGKILL);
    PCOMM_RETURN_IF_ERROR(Step(group, walks));
  }
  return absl::OkStatus();
}

absl::Status Run(int nodes, int steps, std::span<const std::string> victims) {
  if (nodes < 1 || steps < 1) {
    return absl::InvalidArgumentError("--nodes and --steps must be 1 or more");
  }
  PCOMM_ASSIGN_OR_RETURN(pcomm::Job job, pcomm::Job::Join());
  const pcomm::Rank self = job.world().rank();
  const int ranks = job.world().size();
  if (std::cmp_greater_equal(victims.size(), ranks)) {
    return absl::InvalidArgumentError(
        "no rank would survive; start more with 'pcomm run --keep-going', or "
        "--kill fewer");
  }
  const bool dies = std::ranges::count(victims, absl::StrCat(self)) > 0;

  pcomm::Group group = std::move(job.world());
  Walks walks = {0, Counts(nodes, 1)};
  absl::Status status = WalkOn(group, walks, steps, dies);
  while (absl::IsUnavailable(status) || absl::IsAborted(status)) {
    PCOMM_ASSIGN_OR_RETURN(pcomm::Survivors survivors, pcomm::Shrink(group));
    group = std::move(survivors.group);
    status = WalkOn(group, walks, steps, dies);
  }
  PCOMM_RETURN_IF_ERROR(status);

  Counts serial(nodes, 1);
  for (int step = 0; step < steps; ++step) {
    serial = NextCounts(serial, 0, nodes);
  }
  if (walks.counts != serial) {
    return absl::DataLossError("the counts differ from the serial run's");
  }
  if (group.rank() == pcomm::Rank(0)) {
    absl::PrintF(
        "resilient: %d of %d ranks finished %d steps, and equal the serial "
        "run\n",
        group.size(), ranks, steps);
  }
  return std::move(job).Leave();
}

}  // namespace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status =
      Run(absl::GetFlag(FLAGS_nodes), absl::GetFlag(FLAGS_steps),
          absl::GetFlag(FLAGS_kill));
  if (!status.ok()) absl::FPrintF(stderr, "resilient: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
