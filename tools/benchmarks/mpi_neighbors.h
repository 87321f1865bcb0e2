// Open MPI's entry in the races of solvers: an exchange with neighbours, and
// the sum of a number, with plain requests or with persistent ones.

#ifndef PCOMM_TOOLS_BENCHMARKS_MPI_NEIGHBORS_H_
#define PCOMM_TOOLS_BENCHMARKS_MPI_NEIGHBORS_H_

#include <mpi.h>

#include <span>
#include <vector>

#include "tools/benchmarks/persistent_requests.h"

namespace pcomm::race {

// MPI sends from and receives into these very arrays.
struct Trade {
  int peer;
  std::span<const double> out;
  std::span<double> in;
};

class MpiNeighbors {
 public:
  // No peer is listed twice.
  MpiNeighbors(std::vector<Trade> trades, bool persistent);

  void Start();
  void Finish();

 private:
  std::vector<Trade> trades_;
  bool persistent_;
  std::vector<MPI_Request> plain_;
  PersistentRequests planned_;
};

class MpiSum {
 public:
  explicit MpiSum(bool persistent);

  double operator()(double share);

 private:
  bool persistent_;
  double share_ = 0;
  double sum_ = 0;
  PersistentRequests planned_;
};

// Which of the two are persistent. What is best for one need not be for the
// other.
struct MpiStyle {
  bool neighbors;
  bool sum;
};
inline constexpr MpiStyle kMpiStyles[] = {
    {false, false}, {true, false}, {true, true}};

}  // namespace pcomm::race

#endif  // PCOMM_TOOLS_BENCHMARKS_MPI_NEIGHBORS_H_
