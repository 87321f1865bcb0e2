// Open MPI's entries in the races of two ranks: with plain requests, and with
// persistent ones.

#ifndef PCOMM_TOOLS_BENCHMARKS_MPI_PAIRS_H_
#define PCOMM_TOOLS_BENCHMARKS_MPI_PAIRS_H_

#include <cstddef>
#include <vector>

#include "tools/benchmarks/contest.h"

namespace pcomm::race {

// The words in one repeat of a stream.
inline constexpr int kWindow = 64;

std::vector<Contestant> MpiPingPong(int rank, size_t bytes);
std::vector<Contestant> MpiStream(int rank);

}  // namespace pcomm::race

#endif  // PCOMM_TOOLS_BENCHMARKS_MPI_PAIRS_H_
