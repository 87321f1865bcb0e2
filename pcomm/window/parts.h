// This file finds the memory of a window. The ranks of a host that ask for
// memory get one block, from the first of them:
//
//   | guards | part of the first | part of the second | ...

#ifndef PCOMM_WINDOW_PARTS_H_
#define PCOMM_WINDOW_PARTS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/host_memory.h"
#include "pcomm/memory/storage.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::window_internal {

// Says where the members' parts come from.
enum class Source : uint8_t {
  kGiven,      // Each member brings its own.
  kAttached,   // Each attaches memory later, and offsets are addresses.
  kAllocated,  // The window allocates them, in memory that a host shares.
};

// Holds what one member passes to open a window.
struct Offer {
  Source source = Source::kGiven;
  std::byte* address = nullptr;  // Only kGiven has one.
  size_t size = 0;
  int64_t unit = 1;  // The window only tells this to the other members.
  // If any member asks for it, the allocated parts of a host follow each other
  // with no gap. Otherwise each begins a page.
  bool wants_no_gaps = false;
};

struct Part {
  // This is null unless the member is a neighbour. An empty part that was
  // allocated has an address only among parts with no gaps.
  std::byte* address = nullptr;
  size_t size = 0;
  int64_t unit = 1;
};

struct Parts {
  std::vector<Part> of_members;
  std::vector<int> neighbours;
  std::byte* guards = nullptr;

  // One of these holds the guards, and the parts that were allocated.
  internal::Handle<internal::HostMemoryState> host_memory;
  std::shared_ptr<internal::Storage> own_memory;
};

// All members call this. After an error the caller must drop the group, which
// ends the waits of the others.
absl::StatusOr<Parts> GatherParts(internal::GroupState& group,
                                  const Offer& offer,
                                  const internal::Deadline& deadline);

// Returns once all members have called it.
absl::Status Meet(internal::GroupState& group,
                  const internal::Deadline& deadline);

}  // namespace pcomm::window_internal

#endif  // PCOMM_WINDOW_PARTS_H_
