// One leader's sending part of a multicast channel, made of ordinary channels.
//
// Messages are written into an annex: slots in shared memory that every reader
// on the host has mapped. Each of those has a channel that carries only slips,
// which point into the annex, and so its credits say which slots it is done
// with. Each child leader has a channel that carries a copy.

#ifndef PCOMM_CORE_FANOUT_H_
#define PCOMM_CORE_FANOUT_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/core/countdown.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handles.h"
#include "pcomm/core/operation.h"

namespace pcomm::internal {

struct SlotRef {
  uint64_t slot = 0;  // Both are from the annex's start.
  uint64_t payload = 0;
  uint64_t count = 0;
};

// Used by one thread at a time, without the job's lock.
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
  ~Fanout();

  const RingLayout& layout() const { return layout_; }

  // A slot that no reader needs, once every channel has room; else null. It is
  // the same one until Send.
  absl::StatusOr<std::byte*> TryReserve();
  // Needs a reserved slot, and not more than the capacity.
  absl::Status Send(size_t count);

  // It reads only what never changes, so it may run beside the other calls.
  absl::Status Flush(Countdown& wait) const;
  absl::Status Close();

 private:
  struct Outlet {
    Handle<SendChannel> channel;
    bool on_host;
    // It borrows every free slot, so that each credit is seen.
    std::deque<uint32_t> loans = {};
    // For each slot of the channel, this is the slot of the annex that its slip
    // points at. A slot that is free no longer holds its slip.
    std::vector<std::optional<uint32_t>> targets = {};
  };

  explicit Fanout(const RingLayout& layout)
      : layout_(layout), readers_(layout.depth) {}

  absl::Status Collect(Outlet& outlet);
  void ReturnLoans();
  std::byte* Slot(uint32_t index) const;

  RingLayout layout_;
  Handle<RegionState> shared_slots_;
  std::vector<Outlet> outlets_;
  std::vector<int> readers_;  // For each slot, how many may still read it.
  uint32_t next_ = 0;
  absl::Status failure_;
};

// Copies the header and `count` elements between two slots of the same layout.
void CopySlot(const std::byte* from, std::byte* to, const RingLayout& layout,
              size_t count);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_FANOUT_H_
