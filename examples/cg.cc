// Conjugate gradients on a 27-point stencil. Each rank owns a brick of the
// cube. A step takes one halo exchange, which overlaps with the brick's core,
// and two all-reduces. At the end the result is compared with the known one.
//
//   tools/bazel run //examples:cg -- --size=96

#include <chrono>
#include <cstddef>
#include <string>
#include <utility>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "examples/brick.h"
#include "pcomm/pcomm.h"

ABSL_FLAG(int, size, 48, "Cells along each side of the cube.");
ABSL_FLAG(int, steps, 2000, "The most steps to take.");
ABSL_FLAG(std::string, halo_name, "halo",
          "What a trace calls the halo's channels.");

namespace {

using examples::Brick;

// Of the residual's square, against that at the start.
constexpr double kTolerance = 1e-24;
constexpr double kLargestError = 1e-8;

pcomm::Grid GridOf(const Brick& brick, int ranks) {
  pcomm::Grid grid = {
      .axes = {}, .corners = true, .name = absl::GetFlag(FLAGS_halo_name)};
  for (int axis = 0; axis < 3; ++axis) {
    grid.axes.push_back({.ranks = Brick::Arrange(ranks)[axis],
                         .cells = static_cast<size_t>(brick.cells()[axis])});
  }
  return grid;
}

// Takes r . r, and returns the next.
absl::StatusOr<double> Step(pcomm::Group& world, pcomm::HaloPlan<double>& halo,
                            Brick& brick, double rr) {
  PCOMM_RETURN_IF_ERROR(halo.Start({brick.direction()}));
  const double core = brick.MultiplyCore();
  PCOMM_RETURN_IF_ERROR(halo.Finish({brick.direction()}));
  PCOMM_ASSIGN_OR_RETURN(
      const double pq,
      pcomm::AllReduce(world, core + brick.MultiplyRim(), pcomm::Sum()));
  PCOMM_ASSIGN_OR_RETURN(
      const double next_rr,
      pcomm::AllReduce(world, brick.Descend(rr / pq), pcomm::Sum()));
  brick.Turn(next_rr / rr);
  return next_rr;
}

absl::Status Solve(pcomm::Group& world, int size, int most_steps) {
  const int least_size = Brick::Arrange(world.size())[0];
  if (size < least_size || size > Brick::kLargestSize || most_steps < 1) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "--size must be from %d (a cell for each rank) to %d, and --steps at "
        "least 1",
        least_size, Brick::kLargestSize));
  }
  Brick brick(size, world.rank().value(), world.size());
  PCOMM_ASSIGN_OR_RETURN(
      auto halo, pcomm::PlanHalo<double>(world, GridOf(brick, world.size())));
  PCOMM_ASSIGN_OR_RETURN(
      double rr, pcomm::AllReduce(world, brick.Restart(), pcomm::Sum()));

  // Every rank gets the same bits, so all stop after the same step.
  const double goal = kTolerance * rr;
  const auto start = std::chrono::steady_clock::now();
  int steps = 0;
  for (; rr > goal && steps < most_steps; ++steps) {
    PCOMM_ASSIGN_OR_RETURN(rr, Step(world, halo, brick, rr));
  }
  const std::chrono::duration<double, std::micro> elapsed =
      std::chrono::steady_clock::now() - start;

  PCOMM_ASSIGN_OR_RETURN(
      const double error,
      pcomm::AllReduce(world, brick.LargestError(), pcomm::Max()));
  if (world.rank() != pcomm::Rank(0)) return absl::OkStatus();
  if (const bool converged = rr <= goal; !converged || error > kLargestError) {
    return absl::OutOfRangeError(absl::StrFormat(
        "after %d steps the result is %.1e from the known solution", steps,
        error));
  }
  absl::PrintF(
      "cg: %d^3 cells, %d ranks, %d steps of %.1f us; within %.1e of the known "
      "solution\n",
      size, world.size(), steps, elapsed.count() / steps, error);
  return absl::OkStatus();
}

absl::Status Run() {
  PCOMM_ASSIGN_OR_RETURN(pcomm::Job job, pcomm::Job::Join());
  PCOMM_RETURN_IF_ERROR(Solve(job.world(), absl::GetFlag(FLAGS_size),
                              absl::GetFlag(FLAGS_steps)));
  return std::move(job).Leave();
}

}  // namespace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = Run();
  if (!status.ok()) absl::FPrintF(stderr, "cg: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
