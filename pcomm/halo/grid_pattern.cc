#include "pcomm/halo/grid_pattern.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/halo/layouts.h"
#include "pcomm/halo/pattern.h"

namespace pcomm::collective_internal {
namespace {

// The pattern lists the ghost cells, so their number bounds its memory.
constexpr double kMostGhostCells = 1 << 28;
constexpr double kMostCells = 0x1p40;

// Describes cells along one axis that one rank owns, and that the same rank or
// another holds.
struct Stretch {
  int coordinate;  // The other rank lies here.
  size_t first;    // The cells start here in this rank's field.
  size_t count;
  bool ghost;  // It is false for the holder's own cells.
};

// Holds one axis, and how many cells each coordinate along it owns.
struct Line {
  GridAxis axis = {.ranks = 1, .cells = 1, .halo = 0};
  int coordinate = 0;
  std::vector<size_t> cells = {1};

  size_t padded() const { return axis.cells + 2 * axis.halo; }
};

// Calls visit(owner, first in the owner's field, first in the holder's, count,
// ghost) for all that `holder` holds, in an order that depends on it alone.
template <typename Visit>
void VisitHoldings(const Line& line, int holder, Visit visit) {
  const GridAxis& axis = line.axis;
  visit(holder, axis.halo, axis.halo, line.cells[holder], false);
  for (const int step : {-1, 1}) {
    int owner = holder;
    for (size_t done = 0; done < axis.halo;) {
      owner += step;
      if (!axis.periodic && (owner < 0 || owner == axis.ranks)) break;
      owner = (owner + axis.ranks) % axis.ranks;
      const size_t count = std::min(axis.halo - done, line.cells[owner]);
      if (step < 0) {
        visit(owner, axis.halo + line.cells[owner] - count,
              axis.halo - done - count, count, true);
      } else {
        visit(owner, axis.halo, axis.halo + line.cells[holder] + done, count,
              true);
      }
      done += count;
    }
  }
}

std::vector<Stretch> HeldHere(const Line& line) {
  std::vector<Stretch> stretches;
  VisitHoldings(line, line.coordinate,
                [&](int owner, size_t, size_t first, size_t count, bool ghost) {
                  stretches.push_back({owner, first, count, ghost});
                });
  return stretches;
}

std::vector<Stretch> OwnedHere(const Line& line) {
  std::vector<Stretch> stretches;
  for (int holder = 0; holder < line.axis.ranks; ++holder) {
    VisitHoldings(
        line, holder,
        [&](int owner, size_t first, size_t, size_t count, bool ghost) {
          if (owner != line.coordinate) return;
          stretches.push_back({holder, first, count, ghost});
        });
  }
  return stretches;
}

using Lines = std::array<Line, kMostAxes>;

// Appends each box that one stretch of each axis spans to the `side` of its
// border. Both ranks of a border go through its boxes in the same order.
void AppendBoxes(const Lines& lines, bool corners,
                 std::vector<Stretch> (*stretches_of)(const Line&),
                 Cells Border::* side, Pattern& pattern) {
  const std::vector<Stretch> xs = stretches_of(lines[0]);
  const std::vector<Stretch> ys = stretches_of(lines[1]);
  const std::vector<Stretch> zs = stretches_of(lines[2]);
  const auto append = [&](const Stretch& x, const Stretch& y,
                          const Stretch& z) {
    const int outside = int{x.ghost} + int{y.ghost} + int{z.ghost};
    if (outside == 0 || (outside > 1 && !corners)) return;
    const int peer = (x.coordinate * lines[1].axis.ranks + y.coordinate) *
                         lines[2].axis.ranks +
                     z.coordinate;
    Cells& cells = pattern.borders[peer].*side;
    for (size_t i = x.first; i < x.first + x.count; ++i) {
      for (size_t j = y.first; j < y.first + y.count; ++j) {
        cells.Append((i * lines[1].padded() + j) * lines[2].padded() + z.first,
                     z.count);
      }
    }
  };
  for (const Stretch& x : xs) {
    for (const Stretch& y : ys) {
      for (const Stretch& z : zs) append(x, y, z);
    }
  }
}

// Ranks that differ by one along the axis are `stride` apart.
absl::StatusOr<Line> LineOf(const Grid& grid, size_t index, int stride,
                            int rank, std::span<const BoxSize> boxes) {
  const GridAxis& axis = grid.axes[index];
  Line line = {axis, rank / stride % axis.ranks,
               std::vector<size_t>(axis.ranks)};
  for (size_t other = 0; other < boxes.size(); ++other) {
    const size_t coordinate = other / stride % axis.ranks;
    const size_t first = coordinate * stride;
    line.cells[coordinate] = boxes[first][index];
    if (boxes[other][index] == line.cells[coordinate]) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "the group's ranks disagree: at coordinate ", coordinate, " of axis ",
        index, ", rank ", first, " has ", boxes[first][index],
        " cells, but rank ", other, " has ", boxes[other][index]));
  }
  return line;
}

}  // namespace

absl::Status CheckGrid(const Grid& grid, int ranks) {
  if (grid.axes.empty() || grid.axes.size() > kMostAxes) {
    return absl::InvalidArgumentError(
        absl::StrCat("a grid has 1 to 3 axes, not ", grid.axes.size()));
  }
  // These cannot overflow, and are exact within the limits.
  double places = 1;
  double owned = 1;
  double held = 1;
  for (const GridAxis& axis : grid.axes) {
    if (axis.ranks < 1 || axis.cells < 1) {
      return absl::InvalidArgumentError(
          absl::StrCat("an axis needs at least one rank and one cell, not ",
                       axis.ranks, " and ", axis.cells));
    }
    places *= axis.ranks;
    owned *= static_cast<double>(axis.cells);
    held *=
        static_cast<double>(axis.cells) + 2 * static_cast<double>(axis.halo);
  }
  if (places != ranks) {
    return absl::InvalidArgumentError(
        absl::StrCat("the grid has places for ", places,
                     " ranks, but the group has ", ranks));
  }
  if (held > kMostCells || held - owned > kMostGhostCells) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a rank's box may have 2^40 cells and 2^28 ghost cells, not ", held,
        " and ", held - owned));
  }
  return absl::OkStatus();
}

std::string DescribeGrid(const Grid& grid) {
  const auto describe = [](std::string* text, const GridAxis& axis) {
    absl::StrAppend(text, "(", axis.ranks, " ranks, halo ", axis.halo,
                    axis.periodic ? ", periodic)" : ")");
  };
  return absl::StrCat(absl::StrJoin(grid.axes, " x ", describe),
                      grid.corners ? " with corners" : "");
}

BoxSize BoxOf(const Grid& grid) {
  BoxSize box = {};
  std::ranges::transform(grid.axes, box.begin(), &GridAxis::cells);
  return box;
}

absl::StatusOr<Pattern> PatternOf(const Grid& grid, int rank,
                                  std::span<const BoxSize> boxes) {
  // Missing axes come first, so that the runs along the last one stay long.
  Lines lines;
  Pattern pattern = {.borders = {}, .field_size = 1};
  int stride = static_cast<int>(boxes.size());
  for (size_t index = 0; index < grid.axes.size(); ++index) {
    Line& line = lines[kMostAxes - grid.axes.size() + index];
    stride /= grid.axes[index].ranks;
    PCOMM_ASSIGN_OR_RETURN(line, LineOf(grid, index, stride, rank, boxes));
    pattern.field_size *= line.padded();
  }
  AppendBoxes(lines, grid.corners, OwnedHere, &Border::owned, pattern);
  AppendBoxes(lines, grid.corners, HeldHere, &Border::ghosts, pattern);
  return pattern;
}

}  // namespace pcomm::collective_internal
