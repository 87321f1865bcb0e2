// An MPI program that moves just its halo exchange to pcomm. MPI still starts
// the ranks, and still does the reduction in every step. The solver runs once
// in each way, and the results must have the same bits.
//
//   mpirun -n 4 bazel-bin/examples/mpi/jacobi

#include <mpi.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <iostream>
#include <span>
#include <utility>
#include <vector>

#include "pcomm/pcomm.h"

namespace {

// Each rank has these cells, within a frame of ghost cells.
constexpr size_t kRows = 16;
constexpr size_t kColumns = 64;
constexpr size_t kStride = kColumns + 2;
constexpr double kTolerance = 1e-3;

using Field = std::vector<double>;
using Exchange = std::function<absl::Status(Field&)>;

// Relaxes towards the state in which each rank's left edge has its own heat.
absl::StatusOr<Field> Solve(int rank, const Exchange& exchange) {
  Field now((kRows + 2) * kStride);
  for (size_t row = 1; row <= kRows; ++row) now[row * kStride] = rank + 1;
  Field next = now;
  for (double change = INFINITY; change > kTolerance; std::swap(now, next)) {
    PCOMM_RETURN_IF_ERROR(exchange(now));
    change = 0;
    for (size_t row = 1; row <= kRows; ++row) {
      for (size_t i = row * kStride + 1; i <= row * kStride + kColumns; ++i) {
        next[i] =
            (now[i - 1] + now[i + 1] + now[i - kStride] + now[i + kStride]) / 4;
        change = std::max(change, std::abs(next[i] - now[i]));
      }
    }
    MPI_Allreduce(MPI_IN_PLACE, &change, 1, MPI_DOUBLE, MPI_MAX,
                  MPI_COMM_WORLD);
  }
  return now;
}

// Before.
absl::StatusOr<Field> SolveWithMpi(int rank, int size) {
  const int above = rank == 0 ? MPI_PROC_NULL : rank - 1;
  const int below = rank == size - 1 ? MPI_PROC_NULL : rank + 1;
  return Solve(rank, [=](Field& field) {
    const auto shift = [&](size_t from_row, int to, size_t to_row, int from) {
      MPI_Sendrecv(&field[from_row * kStride + 1], kColumns, MPI_DOUBLE, to, 0,
                   &field[to_row * kStride + 1], kColumns, MPI_DOUBLE, from, 0,
                   MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    };
    shift(1, above, kRows + 1, below);
    shift(kRows, below, 0, above);
    return absl::OkStatus();
  });
}

absl::Status GatherWithMpi(std::span<const std::byte> mine,
                           std::span<std::byte> all) {
  const int size = static_cast<int>(mine.size());
  MPI_Allgather(mine.data(), size, MPI_BYTE, all.data(), size, MPI_BYTE,
                MPI_COMM_WORLD);
  return absl::OkStatus();
}

// After. With a Bootstrap, pcomm's ranks are those of any communicator.
absl::StatusOr<Field> SolveWithPcomm(int rank, int size) {
  PCOMM_ASSIGN_OR_RETURN(
      pcomm::Job job,
      pcomm::Job::Join({.bootstrap = {{rank, size, GatherWithMpi}}}));
  const pcomm::Grid grid = {
      .axes = {{.ranks = size, .cells = kRows}, {.cells = kColumns}}};
  PCOMM_ASSIGN_OR_RETURN(auto halo, pcomm::PlanHalo<double>(job.world(), grid));
  // pcomm does not advance within MPI's calls. After a Flush, as after a halo's
  // Finish, no other rank needs it to.
  PCOMM_RETURN_IF_ERROR(job.Flush());
  PCOMM_ASSIGN_OR_RETURN(Field result, Solve(rank, [&](Field& field) {
                           PCOMM_RETURN_IF_ERROR(halo.Start({field}));
                           return halo.Finish({field});
                         }));
  PCOMM_RETURN_IF_ERROR(std::move(job).Leave());
  return result;
}

absl::Status Compare(int rank, int size) {
  PCOMM_ASSIGN_OR_RETURN(const Field before, SolveWithMpi(rank, size));
  PCOMM_ASSIGN_OR_RETURN(const Field after, SolveWithPcomm(rank, size));
  int same = before == after ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &same, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  return same == 1 ? absl::OkStatus()
                   : absl::DataLossError("the two results differ");
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (const absl::Status status = Compare(rank, size); !status.ok()) {
    std::cerr << "jacobi: " << status.message() << "\n";
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  if (rank == 0) {
    std::cout << "jacobi: on " << size
              << " ranks, pcomm's halo gives the same bits as MPI's\n";
  }
  MPI_Finalize();
}
