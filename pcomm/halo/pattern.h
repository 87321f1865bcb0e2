// A pattern says which cells a rank trades with each peer, whatever layout it
// came from.

#ifndef PCOMM_HALO_PATTERN_H_
#define PCOMM_HALO_PATTERN_H_

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/datatype/datatype.h"
#include "pcomm/halo/layouts.h"

namespace pcomm::collective_internal {

// Lists cells of a field, in the order in which a message holds them.
class Cells {
 public:
  void Append(size_t first, size_t count) {
    cells_.Append({static_cast<ptrdiff_t>(first), count});
  }

  size_t count() const { return cells_.size(); }
  std::vector<size_t> Indices() const;

  // Returns where the cells lie in a field, if each has `cell_size` bytes.
  internal::Datatype LayoutFor(size_t cell_size) const;

 private:
  // This is the layout for cells of one byte.
  internal::Datatype cells_;
};

// Going forward, `owned` is sent and `ghosts` is received.
struct Border {
  Cells owned;
  Cells ghosts;
};

struct Pattern {
  // The key is the peer's rank. No border is empty both ways.
  std::map<int, Border> borders;
  size_t field_size = 0;  // A field has so many cells.
  // Lists, unlike grids, allow longer fields and can have shared nodes.
  bool from_lists = false;
};

// Returns InvalidArgument for lists that a group of so many `ranks` cannot
// have.
absl::StatusOr<Pattern> PatternOf(std::span<const Neighbor> neighbors,
                                  int ranks);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_HALO_PATTERN_H_
