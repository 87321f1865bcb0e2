// A fanout is one leader's sending part of a multicast channel. It is made of
// ordinary channels:
//
//                    shared slots  <---- read in place ----+
//                         ^                                |
//   fanout  -- writes ----+                                |
//           -- a SlotRef for each message -->  each reader on this host
//           -- a copy of each message ----->  each child leader
//
// A reader's credit for a SlotRef says that it is done with that shared slot.

#ifndef PCOMM_MULTICAST_FANOUT_H_
#define PCOMM_MULTICAST_FANOUT_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/sender.h"
#include "pcomm/core/states.h"
#include "pcomm/core/wait_set.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

struct SlotRef {
  // These two are offsets from the start of the shared slots.
  uint64_t slot = 0;
  uint64_t payload = 0;
  uint64_t count = 0;
};

// One thread at a time may use a fanout, except for Flush.
class Fanout {
 public:
  struct Plan {
    std::string_view name;
    MessageType type;
    ChannelOptions options;
    Coding coding;
    std::span<const int> readers;
    std::span<const int> children;
    bool relays;
  };

  // Adds its channels to `credits`, which is then ready when TryReserve has
  // news.
  static absl::StatusOr<std::unique_ptr<Fanout>> Open(
      GroupState& group, const Plan& plan, Handle<WaitSetState>& credits);

  const RingLayout& layout() const { return layout_; }

  // Returns a shared slot that no reader needs, once every channel has room,
  // and otherwise null. It is the same slot until Send.
  absl::StatusOr<std::byte*> TryReserve();

  // Sends the reserved slot. `count` must not be over the capacity.
  absl::Status Send(size_t count);

  // This reads only what never changes, so it may run beside Send.
  absl::Status Flush(const Deadline& deadline) const;

  absl::Status Close();

 private:
  struct Outlet {
    RawSender sender;
    bool on_host;
    // The outlet borrows every free slot, so that each credit is seen.
    std::deque<RawLoan> loans = {};
    // For each slot of the channel, this is the shared slot that it points at.
    // The slot itself cannot tell, because idle time may overwrite one that is
    // free.
    std::vector<std::optional<uint32_t>> targets = {};
  };

  explicit Fanout(const RingLayout& layout)
      : layout_(layout), readers_(layout.depth) {}

  // Borrows the slots that the outlet's reader has freed.
  absl::Status Collect(Outlet& outlet);

  std::byte* SharedSlot(uint32_t index) const;

  RingLayout layout_;
  Handle<RegionState> shared_slots_;
  std::list<Outlet> outlets_;
  // This says for each shared slot how many may still read it.
  std::vector<int> readers_;
  uint32_t next_ = 0;
  absl::Status failure_;
};

// Copies the header and `count` elements between two slots of the same layout.
void CopySlot(const std::byte* from, std::byte* to, const RingLayout& layout,
              size_t count);

}  // namespace pcomm::internal

#endif  // PCOMM_MULTICAST_FANOUT_H_
