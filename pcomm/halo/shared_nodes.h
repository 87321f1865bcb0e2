// Gives every copy of a shared node the same bits in a reverse exchange.
//
// A cell is a shared node if it is in both lists for one neighbour. Each copy
// folds the same shares in the same order: by rank, and within a rank by index.
//
//   rank 1 saves its share:   own = cell
//   rank 0's message comes:   cell = share of rank 0
//   rank 2's message comes:   cell = f(f(cell, own), share of rank 2)
//
// Any other cell starts from its own value, as it does without shared nodes.

#ifndef PCOMM_HALO_SHARED_NODES_H_
#define PCOMM_HALO_SHARED_NODES_H_

#include <cstddef>
#include <span>
#include <vector>

#include "pcomm/collective/erased.h"
#include "pcomm/halo/pattern.h"

namespace pcomm::collective_internal {

// Returns the shared nodes of a border, in any order and with repetitions. In a
// rank's border with itself, they are the pairs of cells that go both ways.
std::vector<size_t> SharedNodesOf(const Border& border, bool with_itself);

// Folds `count` consecutive shares into as many consecutive cells.
struct FoldStep {
  size_t cell;
  // It counts in the message, or in the saved shares if `own`.
  size_t position;
  size_t count;
  bool own;
  bool first;  // The shares replace the cells' values.
};

// Writes the steps of a reverse exchange, for one message after the other.
class FoldPlanner {
 public:
  FoldPlanner(int rank, std::vector<size_t> shared_nodes);

  // The caller packs these cells before it folds the first message.
  Cells own_shares() const;

  // Returns the steps for the message of `peer`, whose shares go to `cells`.
  // Peers come in rank order. `origins` has the index of each share on the
  // peer, and may be empty if the peer has only one copy of each node.
  std::vector<FoldStep> Plan(int peer, bool is_last_peer, const Cells& cells,
                             std::span<const size_t> origins);

 private:
  int rank_;
  std::vector<size_t> nodes_;  // They are sorted.
  std::vector<bool> begun_;
  bool own_shares_planned_ = false;
};

// Carries out `steps` on one field, whose cells have `size` bytes.
void Fold(std::span<const FoldStep> steps, const std::byte* message,
          const std::byte* own_shares, size_t size, const Reducer& reducer,
          std::byte* field);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_HALO_SHARED_NODES_H_
