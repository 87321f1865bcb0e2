// This file works out the pattern of a Cartesian grid.

#ifndef PCOMM_HALO_GRID_PATTERN_H_
#define PCOMM_HALO_GRID_PATTERN_H_

#include <array>
#include <cstddef>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/halo/layouts.h"
#include "pcomm/halo/pattern.h"

namespace pcomm::collective_internal {

inline constexpr size_t kMostAxes = 3;

// Says how many cells a rank owns along each axis.
using BoxSize = std::array<size_t, kMostAxes>;

// Returns InvalidArgument for a grid that a group of so many `ranks` cannot
// have. The other functions take only grids that pass.
absl::Status CheckGrid(const Grid& grid, int ranks);

// Puts into words all that the ranks must agree on.
std::string DescribeGrid(const Grid& grid);

BoxSize BoxOf(const Grid& grid);

// `boxes` has every rank's box. Returns InvalidArgument if they do not fit
// together.
absl::StatusOr<Pattern> PatternOf(const Grid& grid, int rank,
                                  std::span<const BoxSize> boxes);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_HALO_GRID_PATTERN_H_
