#include "pcomm/collective/fold.h"

#include <algorithm>
#include <array>

#include "pcomm/collective/aligned_storage.h"

namespace pcomm::collective_internal {
namespace {

// Grows a run of operands outwards from `own`, which is thus read before the
// result is written. `operand(index)` gives one as partial results.
template <typename OperandAt>
void FoldOutwards(CombineFunction combine, const void* function, size_t count,
                  size_t own, const std::byte* first, OperandAt operand,
                  ByteSpan result) {
  const std::byte* run = first;
  for (size_t index = own; index-- > 0; run = result.data())
    combine(function, operand(index), run, result);
  for (size_t index = own + 1; index < count; ++index, run = result.data()) {
    combine(function, run, operand(index), result);
  }
}

void FoldWidened(const CollectiveArgs& args,
                 std::span<const std::byte* const> operands, size_t own,
                 size_t size, int ranks, std::byte* result) {
  const Accumulator& accumulator = *args.reducer.accumulator;
  const size_t element_size = args.type->size();
  // Both blocks stay in the first cache.
  alignas(AlignedStorage::kAlignment) std::array<std::byte, 4 << 10> sums;
  alignas(AlignedStorage::kAlignment) std::array<std::byte, sizeof sums>
      widened;
  const size_t per_block = sums.size() / accumulator.size;
  for (size_t first = 0; first < size / element_size; first += per_block) {
    const size_t count = std::min(per_block, size / element_size - first);
    const auto widen = [&](size_t index, std::byte* into) {
      accumulator.widen(operands[index] + first * element_size, into, count);
      return into;
    };
    const ByteSpan partials(
        ranks > 0 ? sums.data() : result + first * accumulator.size,
        count * accumulator.size);
    FoldOutwards(
        accumulator.combine, args.reducer.function, operands.size(), own,
        widen(own, partials.data()),
        [&](size_t index) { return widen(index, widened.data()); }, partials);
    if (ranks > 0)
      accumulator.finish(partials.data(), result + first * element_size, count,
                         ranks);
  }
}

}  // namespace

void FoldOperands(const CollectiveArgs& args,
                  std::span<const std::byte* const> operands, size_t own,
                  size_t size, int ranks, std::byte* result) {
  const Accumulator* const accumulator = args.reducer.accumulator;
  if (accumulator != nullptr && accumulator->widen != nullptr) {
    return FoldWidened(args, operands, own, size, ranks, result);
  }
  FoldOutwards(args.reducer.combine, args.reducer.function, operands.size(),
               own, operands[own],
               [&](size_t index) { return operands[index]; }, {result, size});
  if (accumulator != nullptr && ranks > 0)
    accumulator->finish(result, result, size / accumulator->size, ranks);
}

}  // namespace pcomm::collective_internal
