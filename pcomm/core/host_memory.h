// Host memory is zeroed memory that several members of a group on one host have
// mapped. It holds the program's own data, so it is outside the memory budget,
// and a large one gets each page from the rank that first touches it.

#ifndef PCOMM_CORE_HOST_MEMORY_H_
#define PCOMM_CORE_HOST_MEMORY_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "pcomm/base/rank.h"
#include "pcomm/core/handle.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::internal {

struct GroupState;
struct HostMemoryState;

// Unless NoteUnused was called, the owner's pages stay as they are until the
// job ends, since a viewer may still write to them.
void Drop(HostMemoryState* memory);

// A key has no address, so it can be sent.
struct HostMemoryKey {
  uint8_t size = 0;
  std::array<char, 31> bytes = {};
};

// Sets the key by which the `viewers` can map the result. They are ranks on
// this host, and may include this one.
absl::StatusOr<Handle<HostMemoryState>> AllocateHostMemory(
    GroupState& group, size_t size, std::span<const int> viewers,
    HostMemoryKey& key);

// The mapping outlasts its owner's process.
absl::StatusOr<Handle<HostMemoryState>> MapHostMemory(GroupState& group,
                                                      Rank owner, size_t size,
                                                      const HostMemoryKey& key,
                                                      const Deadline& deadline);

// The result lies at the same place within a page on every rank.
std::byte* AddressOf(const HostMemoryState& memory);

// Says that no viewer touches the memory any more.
void NoteUnused(HostMemoryState& memory);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_HOST_MEMORY_H_
