#include "pcomm/window/access.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>

namespace pcomm::window_internal {
namespace {

bool IsAlignedRow(const Piece& piece, size_t element_size) {
  return piece.layout == nullptr && IsAlignedFor(element_size, piece.data);
}

[[gnu::noinline]] void CombineInSteps(const Combiner& combiner,
                                      const Piece& operand,
                                      const Piece& memory) {
  constexpr size_t kRoom = 4 << 10;
  alignas(std::max_align_t) std::byte left[kRoom];
  alignas(std::max_align_t) std::byte right[kRoom];
  internal::Cursor source = operand.cursor();
  internal::Cursor reader = memory.cursor();
  internal::Cursor writer = reader;
  while (source.left() > 0) {
    const size_t step =
        std::min(kRoom - kRoom % combiner.element_size, source.left());
    source.Pack({left, step});
    reader.Pack({right, step});
    (*combiner.reducer)(left, right, {right, step});
    writer.Unpack({right, step});
  }
}

void Combine(const Combiner& combiner, const Piece& operand,
             const Piece& memory) {
  if (IsAlignedRow(operand, combiner.element_size) &&
      IsAlignedRow(memory, combiner.element_size)) {
    (*combiner.reducer)(operand.data, memory.data, {memory.data, memory.size});
  } else {
    CombineInSteps(combiner, operand, memory);
  }
}

}  // namespace

void ApplyAtomic(const Access& access, const Piece& memory,
                 FindCombiner find_combiner) {
  const Piece& operand = access.operand;
  if (access.result.size > 0) Copy(memory, access.result);
  if (access.action == Action::kReplace) {
    Copy(operand, memory);
  } else if (access.action == Action::kCombine) {
    if (const auto combiner = find_combiner(access.combiner))
      Combine(*combiner, operand, memory);
  } else if (access.action == Action::kCompareAndSwap &&
             std::memcmp(operand.data, memory.data, memory.size) == 0) {
    internal::MoveBytes(memory.data, operand.data + memory.size, memory.size);
  }
}

}  // namespace pcomm::window_internal
