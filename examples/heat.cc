// Heat spreads over a square plate. Each rank owns a band of rows, and in every
// step trades its outermost rows with the ranks above and below. At the end
// rank 0 collects the plate, and compares it bit for bit with a run of its own.
//
//   tools/bazel run //examples:heat -- --size=512 --steps=1000

#include <algorithm>
#include <chrono>
#include <cstring>
#include <span>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "examples/plate.h"
#include "pcomm/pcomm.h"

ABSL_FLAG(int, size, 256, "Cells along each side of the plate.");
ABSL_FLAG(int, steps, 500, "Time steps.");

namespace {

using examples::Band;
using pcomm::Rank;

// The two channels to one neighbour, and the rows that go through them.
struct Border {
  pcomm::Sender<double> out;
  pcomm::Receiver<double> in;
  Band::Side side;
};

absl::StatusOr<Border> OpenBorder(pcomm::Group& world, Band::Side side,
                                  size_t width) {
  const bool top = side == Band::Side::kTop;
  const Rank peer(world.rank().value() + (top ? -1 : 1));
  PCOMM_ASSIGN_OR_RETURN(
      auto out,
      world.OpenSender<double>(peer, top ? "up" : "down", {.capacity = width}));
  PCOMM_ASSIGN_OR_RETURN(auto in,
                         world.OpenReceiver<double>(peer, top ? "down" : "up"));
  return Border{std::move(out), std::move(in), side};
}

absl::Status Step(Band& band, std::vector<Border>& borders) {
  for (Border& border : borders) {
    // The row is written straight into the channel's slot.
    PCOMM_ASSIGN_OR_RETURN(pcomm::Loan<double> loan, border.out.Reserve());
    std::ranges::copy(band.Edge(border.side), loan.span().begin());
    PCOMM_RETURN_IF_ERROR(std::move(loan).Send(band.width()));
  }
  for (Border& border : borders) {
    // Dropping the message returns its slot.
    PCOMM_ASSIGN_OR_RETURN(const pcomm::Message<double> row,
                           border.in.Receive());
    std::ranges::copy(row.span(), band.Halo(border.side).begin());
  }
  band.Diffuse();
  return absl::OkStatus();
}

absl::Status CompareWithSerialRun(pcomm::Group& world, int size, int steps) {
  Band plate(size, 0, 1);
  for (int step = 0; step < steps; ++step) plate.Diffuse();
  std::span<const double> expected = plate.cells();
  for (int rank = 0; rank < world.size(); ++rank) {
    PCOMM_ASSIGN_OR_RETURN(auto result,
                           world.OpenReceiver<double>(Rank(rank), "result"));
    PCOMM_ASSIGN_OR_RETURN(const auto message, result.Receive());
    const std::span<const double> cells = message.span();
    if (std::memcmp(cells.data(), expected.data(), cells.size_bytes()) != 0) {
      return absl::DataLossError(
          absl::StrFormat("rank %d differs from the serial run", rank));
    }
    expected = expected.subspan(cells.size());
  }
  return absl::OkStatus();
}

absl::Status Solve(pcomm::Group& world, int size, int steps) {
  if (size < world.size() || size > Band::kLargestSize || steps < 1) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "--size must be from %d (a row for each rank) to %d, and --steps at "
        "least 1",
        world.size(), Band::kLargestSize));
  }
  const int rank = world.rank().value();
  Band band(size, rank, world.size());
  std::vector<Border> borders;
  for (const Band::Side side : band.InnerSides()) {
    PCOMM_ASSIGN_OR_RETURN(Border border,
                           OpenBorder(world, side, band.width()));
    borders.push_back(std::move(border));
  }

  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < steps; ++step) {
    PCOMM_RETURN_IF_ERROR(Step(band, borders));
  }
  const std::chrono::duration<double, std::micro> elapsed =
      std::chrono::steady_clock::now() - start;

  PCOMM_ASSIGN_OR_RETURN(
      auto result,
      world.OpenSender<double>(Rank(0), "result",
                               {.capacity = band.cells().size(), .depth = 1}));
  PCOMM_RETURN_IF_ERROR(result.Send(band.cells()));
  PCOMM_RETURN_IF_ERROR(std::move(result).Close());
  if (rank != 0) return absl::OkStatus();

  PCOMM_RETURN_IF_ERROR(CompareWithSerialRun(world, size, steps));
  PCOMM_ASSIGN_OR_RETURN(const auto carrier,
                         world.CarrierTo(Rank(world.size() - 1)));
  absl::PrintF(
      "heat: %d x %d cells, %d steps, %d ranks over %s: %.1f us per step; "
      "equal to the serial run, bit for bit\n",
      size, size, steps, world.size(), carrier, elapsed.count() / steps);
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
  if (!status.ok()) absl::FPrintF(stderr, "heat: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
