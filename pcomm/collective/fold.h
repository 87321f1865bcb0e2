// A fold combines the operands of many ranks in one step.

#ifndef PCOMM_COLLECTIVE_FOLD_H_
#define PCOMM_COLLECTIVE_FOLD_H_

#include <cstddef>
#include <span>

#include "pcomm/collective/args.h"

namespace pcomm::collective_internal {

// Reduces at least two arrays of `size` bytes in their order. The result has
// partial results, or else the finished elements of so many `ranks`. It may be
// the operand at index `own`, and overlaps no other.
void FoldOperands(const CollectiveArgs& args,
                  std::span<const std::byte* const> operands, size_t own,
                  size_t size, int ranks, std::byte* result);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_FOLD_H_
