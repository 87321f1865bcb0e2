// A grid or a list of neighbours tells a halo plan which cells go where.

#ifndef PCOMM_HALO_LAYOUTS_H_
#define PCOMM_HALO_LAYOUTS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "pcomm/base/rank.h"

namespace pcomm {

// Describes one direction of a Grid. All ranks agree on everything but `cells`.
struct GridAxis {
  // So many ranks lie along the axis.
  int ranks = 1;
  // This rank owns so many cells along the axis: at least one, and as many as
  // the other ranks at the same coordinate.
  size_t cells = 0;
  // So many ghost cells lie before the owned ones, and as many after. They may
  // reach past the nearest neighbour.
  size_t halo = 1;
  // Unless the axis is periodic, the ghost cells beyond its ends are left
  // alone.
  bool periodic = false;
};

// A grid is a box of cells that is cut into a smaller box for each rank. A
// field holds a rank's box with its ghost cells: cells + 2 * halo along each
// axis. Both cells and ranks are numbered with the last axis running fastest.
struct Grid {
  // There are one to three axes, whose `ranks` multiply to the size of the
  // group.
  std::vector<GridAxis> axes;
  // If set, an exchange also fills the ghost cells that lie outside along
  // several axes: edges and corners.
  bool corners = false;
  // Errors, counters and traces call the plan's channels by this name, or else
  // "halo plan" and a number. No two live plans of a group may share a name.
  std::string name = {};
};

// Lists what this rank trades with one other, or with itself, as indices into a
// field. The n-th cell that one sends is the n-th that the other receives.
struct Neighbor {
  Rank rank;
  std::vector<size_t> send = {};
  std::vector<size_t> receive = {};
};

}  // namespace pcomm

#endif  // PCOMM_HALO_LAYOUTS_H_
