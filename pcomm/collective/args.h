// This file describes what all ranks of a collective must agree on.

#ifndef PCOMM_COLLECTIVE_ARGS_H_
#define PCOMM_COLLECTIVE_ARGS_H_

#include <algorithm>
#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "pcomm/base/wire.h"
#include "pcomm/collective/erased.h"
#include "pcomm/datatype/element_type.h"

namespace pcomm::collective_internal {

enum class Collective : uint8_t {
  kBarrier,
  kBroadcast,
  kReduce,
  kAllReduce,
  kInclusiveScan,
  kExclusiveScan,
  kReduceScatter,
  kGather,
  kAllGather,
  kScatter,
  kAllToAll,
  kGatherUneven,
  kAllGatherUneven,
  kScatterUneven,
  kAllToAllUneven,
  kReduceScatterUneven,
  kSplit,
  kPlanHalo,
  kReindex,
};

// Says whether a schedule begins with the argument check; see argument_check.h.
// All ranks must choose alike. Without the check a collective need not be a
// barrier, and ranks that disagree may wait for each other until a timeout. Nor
// can they agree on smaller chunks, so one that lacks memory fails.
enum class ArgumentCheck : bool { kSkip, kRun };

// Returns the name of the public function.
std::string_view NameOf(Collective collective);

// Every message carries its CollectiveArgs in this form.
struct WireArgs {
  uint64_t size = 0;
  uint64_t type = 0;  // This is the type's packed name, or else its id.
  uint32_t element_size = 0;
  int32_t root = 0;
  Collective collective = Collective::kBarrier;
  Reduction reduction = Reduction::kNone;
  // So many bytes at the message's end name the type, if its id does not.
  uint8_t name_size = 0;
  // Ranks need not agree on the next two. So many PlanChoices come before that
  // name; and the sender knows of this ChunkLimit.
  uint8_t plan_choices = 0;
  uint8_t chunk_limit = 0;
  // With no padding, two of these can be compared as words.
  std::array<uint8_t, 3> unused = {};

  auto operator<=>(const WireArgs&) const = default;
};

// Mixes `bits` for a checksum, with the same result on every rank.
inline uint64_t Scramble(uint64_t bits) {
  for (int round = 0; round < 3; ++round) {
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
  }
  return bits;
}

struct CollectiveArgs {
  WireArgs ToWire() const {
    const bool is_packed = type->packed_name() != 0;
    return {
        size,
        is_packed ? type->packed_name() : type->id(),
        static_cast<uint32_t>(type->size()),
        root,
        collective,
        reducer.name,
        static_cast<uint8_t>(
            is_packed ? 0 : std::min(type->name().size(), kLongestTypeName))};
  }

  // Returns the unit in which data may be cut. Only reductions need their
  // messages to hold whole elements.
  size_t grain() const {
    if (reducer.accumulator != nullptr) return reducer.accumulator->size;
    return reducer.name == Reduction::kNone ? 1 : type->size();
  }

  Collective collective = Collective::kBarrier;
  const ElementType* type = nullptr;
  size_t size = 0;  // The array, or one block of it, has so many bytes.
  int root = 0;
  Reducer reducer = {};
};

// Returns what follows the name of the call, as "of 4 float64 with Sum" does.
std::string DescribeArguments(const CollectiveArgs& args);

// Returns an InvalidArgument that shows both sides. `message` is the one that
// came with `theirs`.
absl::Status DisagreementError(int rank, const CollectiveArgs& mine, int peer,
                               const WireArgs& theirs, ConstByteSpan message);

// Returns InvalidArgument unless `root` is one of `size` ranks.
absl::Status CheckRoot(int root, int size);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_ARGS_H_
