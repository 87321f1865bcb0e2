// This file has the Cartesian topologies of chapter 8. Ranks keep their order,
// and the last dimension runs fastest.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/topology.h"

namespace pcomm::mpi_internal {
namespace {

std::vector<int> CoordinatesOf(const Topology& grid, int rank) {
  std::vector<int> coordinates(grid.dims.size());
  for (size_t d = coordinates.size(); d-- > 0; rank /= grid.dims[d])
    coordinates[d] = rank % grid.dims[d];
  return coordinates;
}

// Returns MPI_PROC_NULL for a place beyond an edge that does not wrap.
template <typename Coordinates>
int RankAt(const Topology& grid, const Coordinates& coordinates) {
  int rank = 0;
  for (size_t d = 0; d < grid.dims.size(); ++d) {
    const int size = grid.dims[d];
    if (grid.periods[d] == 0 && (coordinates[d] < 0 || coordinates[d] >= size))
      return MPI_PROC_NULL;
    rank = rank * size +
           static_cast<int>((int64_t{coordinates[d]} % size + size) % size);
  }
  return rank;
}

int Shifted(const Topology& grid, int rank, size_t dimension,
            int64_t distance) {
  const std::vector<int> own = CoordinatesOf(grid, rank);
  std::vector<int64_t> coordinates(own.begin(), own.end());
  coordinates[dimension] += distance;
  return RankAt(grid, coordinates);
}

void ListNeighbours(Topology& grid, int rank) {
  for (size_t d = 0; d < grid.dims.size(); ++d) {
    for (const int distance : {-1, 1})
      grid.sources.push_back(Shifted(grid, rank, d, distance));
  }
  grid.destinations = grid.sources;
}

absl::StatusOr<int> CountRanks(const Comm& comm, int ndims, const int* dims) {
  PCOMM_RETURN_IF_ERROR(CheckIntra(comm));
  PCOMM_RETURN_IF_ERROR(CheckArray(dims, ndims, "dims"));
  int64_t ranks = 1;
  for (const int size : std::span(dims, ndims)) {
    if (size <= 0)
      return Error(MPI_ERR_DIMS, "a dimension has ", size, " ranks");
    ranks *= size;
    if (ranks > comm.size)
      return Error(MPI_ERR_ARG,
                   "the grid has more ranks than the communicator's ",
                   comm.size);
  }
  return static_cast<int>(ranks);
}

// Finds the factors of a number, from the largest down, that lie closest
// together.
class Factorizer {
 public:
  Factorizer(int number, size_t count)
      : factors_(std::min(count, kMostFactors)) {
    for (int divisor = 1; divisor <= number / divisor; ++divisor) {
      if (number % divisor != 0) continue;
      divisors_.push_back(divisor);
      if (divisor != number / divisor) divisors_.push_back(number / divisor);
    }
    std::ranges::sort(divisors_);
    Search(0, number, number);
    best_.resize(count, 1);
  }

  const std::vector<int>& best() const { return best_; }

 private:
  // No int has more factors above 1.
  static constexpr size_t kMostFactors = 32;

  void Search(size_t place, int rest, int largest) {
    if (place == factors_.size() || rest == 1) {
      std::fill(factors_.begin() + static_cast<ptrdiff_t>(place),
                factors_.end(), 1);
      if (rest == 1 &&
          (best_.empty() || SpreadOf(factors_) < SpreadOf(best_) ||
           (SpreadOf(factors_) == SpreadOf(best_) &&
            std::lexicographical_compare(best_.rbegin(), best_.rend(),
                                         factors_.rbegin(), factors_.rend()))))
        best_ = factors_;
      return;
    }
    for (const int factor : divisors_) {
      if (factor > largest) break;
      if (factor == 1 || rest % factor != 0) continue;
      factors_[place] = factor;
      if (best_.empty() || factors_.front() - factor <= SpreadOf(best_))
        Search(place + 1, rest / factor, factor);
    }
  }

  static int SpreadOf(const std::vector<int>& factors) {
    return factors.front() - factors.back();
  }

  std::vector<int> divisors_;
  std::vector<int> factors_;
  std::vector<int> best_;
};

}  // namespace

absl::Status DimsCreate(int nnodes, int ndims, int* dims) {
  PCOMM_RETURN_IF_ERROR(CheckArray(dims, ndims, "dims"));
  if (nnodes <= 0)
    return Error(MPI_ERR_ARG, "nnodes is ", nnodes, ", which is not positive");
  int rest = nnodes;
  std::vector<int*> open;
  for (int& size : std::span(dims, ndims)) {
    if (size < 0 || (size > 0 && rest % size != 0))
      return Error(MPI_ERR_DIMS, "the given dimensions do not divide ", nnodes,
                   " ranks");
    size == 0 ? open.push_back(&size) : void(rest /= size);
  }
  if (open.empty())
    return rest == 1 ? absl::OkStatus()
                     : Error(MPI_ERR_DIMS, "the given dimensions do not make ",
                             nnodes, " ranks");
  const Factorizer factorizer(rest, open.size());
  for (size_t i = 0; i < open.size(); ++i) *open[i] = factorizer.best()[i];
  return absl::OkStatus();
}

absl::Status CartCreate(Comm& comm, int ndims, const int* dims,
                        const int* periods, MPI_Comm& comm_cart) {
  comm_cart = MPI_COMM_NULL;
  PCOMM_ASSIGN_OR_RETURN(const int ranks, CountRanks(comm, ndims, dims));
  PCOMM_RETURN_IF_ERROR(CheckArray(periods, ndims, "periods"));
  Topology grid = {.kind = MPI_CART, .dims = {dims, dims + ndims}};
  for (const int period : std::span(periods, ndims))
    grid.periods.push_back(period != 0 ? 1 : 0);
  ListNeighbours(grid, comm.rank);
  return PublishTopology(comm, ranks, std::move(grid), comm_cart);
}

absl::Status CartMap(const Comm& comm, int ndims, const int* dims,
                     int& newrank) {
  PCOMM_ASSIGN_OR_RETURN(const int ranks, CountRanks(comm, ndims, dims));
  return Return(newrank, comm.rank < ranks ? comm.rank : MPI_UNDEFINED);
}

absl::Status CartSub(Comm& comm, const int* remain_dims, MPI_Comm& newcomm) {
  PCOMM_ASSIGN_OR_RETURN(const Topology* const grid,
                         TopologyOf(comm, MPI_CART));
  PCOMM_RETURN_IF_ERROR(
      CheckArray(remain_dims, std::ssize(grid->dims), "remain_dims"));
  const std::vector<int> own = CoordinatesOf(*grid, comm.rank);
  Topology part = {MPI_CART};
  std::vector<int> ranks = {0};
  for (size_t d = 0; d < own.size(); ++d) {
    const bool remains = remain_dims[d] != 0;
    const int size = grid->dims[d];
    for (const int outer : std::exchange(ranks, {})) {
      for (int at = remains ? 0 : own[d]; at < (remains ? size : own[d] + 1);
           ++at)
        ranks.push_back(outer * size + at);
    }
    if (!remains) continue;
    part.dims.push_back(size);
    part.periods.push_back(grid->periods[d]);
  }
  PCOMM_ASSIGN_OR_RETURN(const Ref<Comm> made,
                         NewComm(comm, ranks, "part of a grid"));
  ListNeighbours(part, made->rank);
  made->topology = std::make_shared<const Topology>(std::move(part));
  newcomm = PublishComm(made);
  return absl::OkStatus();
}

absl::Status CartdimGet(const Comm& comm, int& ndims) {
  PCOMM_ASSIGN_OR_RETURN(const Topology* const grid,
                         TopologyOf(comm, MPI_CART));
  return Return(ndims, std::ssize(grid->dims));
}

absl::Status CartCoords(const Comm& comm, int rank, int maxdims, int* coords) {
  PCOMM_ASSIGN_OR_RETURN(const Topology* const grid,
                         TopologyOf(comm, MPI_CART));
  if (rank < 0 || rank >= comm.size)
    return Error(MPI_ERR_RANK, "there is no rank ", rank, " in a grid of ",
                 comm.size);
  if (maxdims < std::ssize(grid->dims))
    return Error(MPI_ERR_ARG, "maxdims is ", maxdims, ", but the grid has ",
                 grid->dims.size(), " dimensions");
  return CopyList(CoordinatesOf(*grid, rank), maxdims, coords, "coords");
}

absl::Status CartGet(const Comm& comm, int maxdims, int* dims, int* periods,
                     int* coords) {
  PCOMM_RETURN_IF_ERROR(CartCoords(comm, comm.rank, maxdims, coords));
  PCOMM_RETURN_IF_ERROR(CopyList(comm.topology->dims, maxdims, dims, "dims"));
  return CopyList(comm.topology->periods, maxdims, periods, "periods");
}

absl::Status CartRank(const Comm& comm, const int* coords, int& rank) {
  PCOMM_ASSIGN_OR_RETURN(const Topology* const grid,
                         TopologyOf(comm, MPI_CART));
  PCOMM_RETURN_IF_ERROR(CheckArray(coords, std::ssize(grid->dims), "coords"));
  const int found = RankAt(*grid, coords);
  return found == MPI_PROC_NULL
             ? Error(
                   MPI_ERR_ARG,
                   "a coordinate lies outside a dimension that is not periodic")
             : Return(rank, found);
}

absl::Status CartShift(const Comm& comm, int direction, int disp,
                       int& rank_source, int& rank_dest) {
  PCOMM_ASSIGN_OR_RETURN(const Topology* const grid,
                         TopologyOf(comm, MPI_CART));
  if (direction < 0 || direction >= std::ssize(grid->dims)) {
    return Error(MPI_ERR_ARG, "direction is ", direction, ", but the grid has ",
                 grid->dims.size(), " dimensions");
  }
  rank_source = Shifted(*grid, comm.rank, direction, -int64_t{disp});
  return Return(rank_dest, Shifted(*grid, comm.rank, direction, disp));
}

}  // namespace pcomm::mpi_internal
