// A pattern says which cells a rank trades with each peer, whatever layout it
// came from.

#ifndef PCOMM_HALO_PATTERN_H_
#define PCOMM_HALO_PATTERN_H_

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/collective/erased.h"
#include "pcomm/halo/layouts.h"

namespace pcomm::collective_internal {

// Lists cells of a field, in the order in which a message holds them.
class Cells {
 public:
  void Append(size_t first, size_t count);
  size_t count() const { return count_; }
  std::vector<size_t> Indices() const;

  // Each returns the end of what it used of `packed`. A cell has `size` bytes.
  std::byte* Pack(const std::byte* field, size_t size, std::byte* packed) const;
  const std::byte* Unpack(const std::byte* packed, size_t size,
                          std::byte* field) const;
  const std::byte* Accumulate(const std::byte* packed, size_t size,
                              const Reducer& reducer, std::byte* field) const;

 private:
  struct Run {
    size_t first;
    size_t count;
  };

  std::vector<Run> runs_;
  size_t count_ = 0;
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
