// Halo plans, of a grid and of lists.

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "testing/programs/scenes.h"

namespace pcomm::programs {
namespace {

constexpr Word kUntouched = 1;

// A cell's place along one axis of a rank's field.
struct Cell {
  Cell(const GridAxis& axis, size_t coordinate, size_t index)
      : is_ghost(index < axis.halo || index >= axis.halo + axis.cells) {
    const size_t extent = axis.ranks * axis.cells;
    // Shifted by whole laps, to stay above zero.
    const size_t shifted =
        axis.halo * extent + coordinate * axis.cells + index - axis.halo;
    global = shifted % extent;
    exists = axis.periodic || shifted / extent == axis.halo;
  }

  bool is_ghost;
  bool exists;
  size_t global;
};

// This rank's field in a step, before or after the exchange.
Words FieldOf(const Grid& grid, size_t rank, size_t step, bool exchanged) {
  const GridAxis& rows = grid.axes[0];
  const GridAxis& columns = grid.axes[1];
  Words field;
  for (size_t i = 0; i < rows.cells + 2 * rows.halo; ++i) {
    for (size_t j = 0; j < columns.cells + 2 * columns.halo; ++j) {
      const Cell row(rows, rank / columns.ranks, i);
      const Cell column(columns, rank % columns.ranks, j);
      const int ghostly = (row.is_ghost ? 1 : 0) + (column.is_ghost ? 1 : 0);
      const bool is_filled =
          ghostly == 0 || (exchanged && row.exists && column.exists &&
                           (ghostly == 1 || grid.corners));
      field.push_back(is_filled
                          ? (step * 1000 + row.global) * 1000 + column.global
                          : kUntouched);
    }
  }
  return field;
}

// Each rank owns some cells, and has ghosts of some of the others' after them.
class Mesh {
 public:
  static constexpr size_t kOwned = 6;

  Mesh(Part& part, size_t step)
      : part_(part),
        step_(step),
        self_(part.group().rank()),
        ranks_(RanksBelow(part.group().size())),
        sent_(ranks_.size() * ranks_.size()) {
    Dice& dice = part.shared();
    for (std::vector<size_t>& cells : sent_) {
      if (dice.Below(ranks_.size()) > 1) continue;
      cells.resize(dice.Between(1, dice.OneIn(8) ? 300 : 4));
      for (size_t& cell : cells) cell = dice.Below(kOwned);
    }
  }

  std::vector<Neighbor> Neighbors() const {
    std::vector<Neighbor> neighbors;
    size_t ghost = kOwned;
    for (const Rank rank : ranks_) {
      Neighbor neighbor = {rank, Sent(self_, rank)};
      neighbor.receive.resize(Sent(rank, self_).size());
      for (size_t& index : neighbor.receive) index = ghost++;
      if (neighbor.send.empty() && neighbor.receive.empty()) continue;
      neighbors.push_back(std::move(neighbor));
    }
    return neighbors;
  }

  Words Field(bool exchanged) const {
    Words field = OwnedBy(self_);
    for (const Rank rank : ranks_) {
      const Words theirs = OwnedBy(rank);
      for (const size_t cell : Sent(rank, self_)) {
        field.push_back(exchanged ? theirs[cell] : kUntouched);
      }
    }
    return field;
  }

  // After each ghost has been added to its cell.
  Words Summed() const {
    const Words owned = OwnedBy(self_);
    Words field = Field(/*exchanged=*/true);
    for (const Rank rank : ranks_) {
      for (const size_t cell : Sent(self_, rank)) field[cell] += owned[cell];
    }
    return field;
  }

 private:
  Words OwnedBy(Rank rank) const {
    return part_.ContentOf(rank, step_, kOwned).words();
  }
  const std::vector<size_t>& Sent(Rank from, Rank to) const {
    return sent_[from.value() * ranks_.size() + to.value()];
  }

  Part& part_;
  size_t step_;
  Rank self_;
  std::vector<Rank> ranks_;
  std::vector<std::vector<size_t>> sent_;
};

absl::Status Exchange(Part& part, HaloPlan<Word>& plan, Words& field,
                      const Words& wanted) {
  PCOMM_RETURN_IF_ERROR(plan.Start({field}));
  part.Dawdle();
  PCOMM_RETURN_IF_ERROR(plan.Finish({field}));
  return Require(field == wanted, "ghosts equal their owners' cells");
}

}  // namespace

absl::Status PlayGridHalo(Part& part) {
  Dice& dice = part.shared();
  Group& group = part.group();
  int rows = static_cast<int>(dice.Between(1, group.size()));
  while (group.size() % rows != 0) --rows;
  Grid grid = {.axes = {}, .corners = dice.OneIn(2)};
  for (const int ranks : {rows, group.size() / rows}) {
    grid.axes.push_back(
        {ranks, dice.Between(1, 5), dice.Between(1, 2), dice.OneIn(2)});
  }
  PCOMM_ASSIGN_OR_RETURN(auto plan, PlanHalo<Word>(group, grid));
  const size_t self = group.rank().value();
  for (size_t step = dice.Between(1, 4); step > 0; --step) {
    Words field = FieldOf(grid, self, step, /*exchanged=*/false);
    PCOMM_RETURN_IF_ERROR(Exchange(
        part, plan, field, FieldOf(grid, self, step, /*exchanged=*/true)));
  }
  return absl::OkStatus();
}

absl::Status PlayMeshHalo(Part& part) {
  std::optional<HaloPlan<Word>> plan;
  for (size_t step = part.shared().Between(1, 3); step > 0; --step) {
    const Mesh mesh(part, step);
    if (plan) {
      PCOMM_RETURN_IF_ERROR(plan->Reindex(mesh.Neighbors()));
    } else {
      PCOMM_ASSIGN_OR_RETURN(plan,
                             PlanHalo<Word>(part.group(), mesh.Neighbors()));
    }
    Words field = mesh.Field(/*exchanged=*/false);
    PCOMM_RETURN_IF_ERROR(
        Exchange(part, *plan, field, mesh.Field(/*exchanged=*/true)));
    PCOMM_RETURN_IF_ERROR(plan->StartReverse({field}));
    PCOMM_RETURN_IF_ERROR(plan->FinishReverse({field}, Sum()));
    PCOMM_RETURN_IF_ERROR(
        Require(field == mesh.Summed(), "cells get the sum of their ghosts"));
  }
  return absl::OkStatus();
}

}  // namespace pcomm::programs
