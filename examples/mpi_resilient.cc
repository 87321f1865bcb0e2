// Sums a long series in blocks, with nothing but MPI and its extension ULFM.
// Some ranks are killed at moments of their own. The others shrink their
// communicator, share the work out anew, and still get what a serial run gets.
//
//   tools/bazel build //tools:pcomm //examples:mpi_resilient
//   bazel-bin/tools/pcomm run -n 4 --keep-going --
//   bazel-bin/examples/mpi_resilient

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "mpi.h"

ABSL_FLAG(int, blocks, 2000, "How many blocks the series has.");
ABSL_FLAG(int, kills, 1, "How many ranks are killed.");
ABSL_FLAG(int, seed, 0, "Chooses those ranks, and their moments.");

namespace {

constexpr int kTermsPerBlock = 100;

// Returns the sum of every `stride`-th term of a block. It wraps around.
uint64_t SumOfTerms(int block, int first, int stride) {
  uint64_t sum = 0;
  for (int term = first; term < kTermsPerBlock; term += stride) {
    const uint64_t number = uint64_t{kTermsPerBlock} * block + term;
    sum += number * number * number;
  }
  return sum;
}

// Returns the block in which this rank's killer starts, or -1.
int FatalBlock(int rank, int size) {
  std::mt19937 random(absl::GetFlag(FLAGS_seed));
  std::vector<int> victims(size);
  std::iota(victims.begin(), victims.end(), 0);
  std::ranges::shuffle(victims, random);
  // All die close together, so that some do while the others recover.
  const auto block = static_cast<int>(random() % absl::GetFlag(FLAGS_blocks));
  return std::ranges::find(victims, rank) - victims.begin() <
                 absl::GetFlag(FLAGS_kills)
             ? block
             : -1;
}

// The signal comes from another thread, and so finds the rank anywhere.
std::jthread StartKiller(int rank) {
  return std::jthread([rank] {
    std::mt19937 random(absl::GetFlag(FLAGS_seed) + rank);
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 3000));
    std::raise(SIGKILL);
  });
}

// Returns whether the block's sum is good, which all survivors see alike.
bool TryToSum(MPI_Comm comm, int block, uint64_t& sum) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  sum = SumOfTerms(block, rank, size);
  int is_good = MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM,
                              comm) == MPI_SUCCESS;
  // This frees the ranks that may still wait for this one.
  if (is_good == 0) MPIX_Comm_revoke(comm);
  return MPIX_Comm_agree(comm, &is_good) == MPI_SUCCESS && is_good != 0;
}

void Shrink(MPI_Comm& comm) {
  MPI_Comm survivors = MPI_COMM_NULL;
  if (MPIX_Comm_shrink(comm, &survivors) != MPI_SUCCESS) MPI_Abort(comm, 1);
  MPI_Comm_free(&comm);
  comm = survivors;
}

}  // namespace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int blocks = absl::GetFlag(FLAGS_blocks);
  if (blocks < 1 || absl::GetFlag(FLAGS_kills) >= size) {
    absl::FPrintF(stderr,
                  "--blocks must be positive, and --kills below the %d ranks\n",
                  size);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);

  const int fatal_block = FatalBlock(rank, size);
  std::jthread killer;
  uint64_t total = 0;
  uint64_t serial_total = 0;
  for (int block = 0; block < blocks; ++block) {
    if (block == fatal_block) killer = StartKiller(rank);
    uint64_t sum = 0;
    while (!TryToSum(comm, block, sum)) Shrink(comm);
    total += sum;
    serial_total += SumOfTerms(block, 0, 1);
  }
  // A rank whose killer is late waits for it here.
  killer = {};

  Shrink(comm);
  int survivors = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &survivors);
  if (total != serial_total) {
    absl::FPrintF(stderr, "the sum is %d, but a serial run gets %d\n", total,
                  serial_total);
  } else if (rank == 0) {
    absl::PrintF("%d of %d ranks got the sum %d, as a serial run does\n",
                 survivors, size, total);
  }
  MPI_Comm_free(&comm);
  MPI_Finalize();
  return total == serial_total ? 0 : 1;
}
