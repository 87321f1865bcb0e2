// With PCOMM_CHECK_SEED, the choices that the standard leaves to the library
// are made at random.

#ifndef PCOMM_MPI_CHECK_VARIATION_H_
#define PCOMM_MPI_CHECK_VARIATION_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "mpi.h"

namespace pcomm::mpi_internal::check {

void SetSeed(std::optional<uint64_t> seed);
bool Varies();

// Sleeps a little, so that other ranks may get ahead. It does so ever more
// rarely, and only with a seed.
void Dawdle();

// Returns the numbers below `count` in a random order.
std::vector<int> RandomOrder(int count);

// Calls `complete`, which takes an array of requests and sets `found` of the
// indices, with the requests in a random order.
template <typename Handle, typename Complete>
absl::Status InAnyOrder(int count, Handle* requests, int* indices,
                        const int& found, Complete complete) {
  if (!Varies() || requests == nullptr || indices == nullptr)
    return complete(requests);
  Dawdle();
  const std::vector<int> order = RandomOrder(count);
  std::vector<MPI_Request> shuffled(count);
  for (int i = 0; i < count; ++i) shuffled[i] = requests[order[i]];
  absl::Status status = complete(static_cast<Handle*>(shuffled.data()));
  if constexpr (!std::is_const_v<Handle>) {
    for (int i = 0; i < count; ++i) requests[order[i]] = shuffled[i];
  }
  for (int& index : std::span(indices, std::clamp(found, 0, count))) {
    if (index >= 0 && index < count) index = order[index];
  }
  return status;
}

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_VARIATION_H_
