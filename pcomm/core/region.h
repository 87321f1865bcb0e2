// This is the untyped half of pcomm/region.h, which has the contracts. Counts
// and offsets are in elements of `element_size` bytes.

#ifndef PCOMM_CORE_REGION_H_
#define PCOMM_CORE_REGION_H_

#include <cstddef>
#include <memory>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/core/handle.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/memory/buffer.h"

namespace pcomm::internal {

struct GroupState;
struct RegionState;
void Drop(RegionState* region);

enum class RegionOrigin { kLibrary, kVector, kArray };

// Says which pool a region has to lie in.
enum class RegionReach {
  kAnyPeer,
  kThisHost,  // It is shared memory, also if this rank is alone on its host.
};

absl::StatusOr<Handle<RegionState>> AllocateRegion(
    GroupState* group, size_t count, size_t element_size,
    RegionReach reach = RegionReach::kAnyPeer);

// Calls `take_owner` only if it succeeds. Its result keeps `bytes` alive.
absl::StatusOr<Handle<RegionState>> AdoptRegion(
    GroupState* group, std::span<std::byte> bytes, RegionOrigin origin,
    absl::FunctionRef<std::shared_ptr<void>()> take_owner);

// Returns that owner, if the region is all of what was adopted.
absl::StatusOr<std::shared_ptr<void>> OwnerOf(const RegionState* region,
                                              RegionOrigin origin);

std::span<std::byte> BytesOf(const RegionState* region);

// Returns a buffer that keeps the region's memory alive, for a request of
// `job`.
absl::StatusOr<Buffer> BufferOf(const RegionState* region,
                                const ElementType& type, const Runtime* job);

// Returns some elements of such a buffer, or its error.
absl::StatusOr<Buffer> PartOf(const absl::StatusOr<Buffer>& whole,
                              size_t offset, size_t count);

absl::StatusOr<Handle<RegionState>> SplitRegion(RegionState* region, size_t at,
                                                size_t element_size);

// Takes `next` only if it succeeds.
absl::Status JoinRegions(RegionState* region, Handle<RegionState>& next);

// Call this before a region goes back to the program. If an evicted rank may
// still use its memory, it moves the contents elsewhere.
absl::Status Reclaim(RegionState* region);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_REGION_H_
