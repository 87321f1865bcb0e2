// The two ways to tell a halo plan which cells go where.

#ifndef PCOMM_HALO_LAYOUTS_H_
#define PCOMM_HALO_LAYOUTS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "pcomm/base/rank.h"

namespace pcomm {

// One direction of a Grid. All ranks agree on everything but `cells`.
struct GridAxis {
  // How many ranks lie along it.
  int ranks = 1;
  // How many cells this rank owns along it: at least one, and as many as the
  // other ranks at the same coordinate.
  size_t cells = 0;
  // How many ghost cells lie before them, and how many after. They may reach
  // past the nearest neighbour.
  size_t halo = 1;
  // Otherwise the ghost cells beyond its ends are left alone.
  bool periodic = false;
};

// A box of cells, cut into a smaller box for each rank. A field holds a rank's
// box with its ghost cells: cells + 2 * halo along each axis. Both cells and
// ranks are numbered with the last axis running fastest.
struct Grid {
  // One to three. Their `ranks` multiply to the size of the group.
  std::vector<GridAxis> axes;
  // Also fills the ghost cells that lie outside along several axes: edges and
  // corners.
  bool corners = false;
  // What errors, counters and traces call the plan's channels, if not "halo
  // plan" and a number. No two plans of a group may have one at the same time.
  std::string name = {};
};

// What this rank trades with one other, or with itself, as indices into a
// field. The n-th cell that one sends is the n-th that the other receives.
struct Neighbor {
  Rank rank;
  std::vector<size_t> send = {};
  std::vector<size_t> receive = {};
};

}  // namespace pcomm

#endif  // PCOMM_HALO_LAYOUTS_H_
