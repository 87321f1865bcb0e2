#ifndef PCOMM_MULTICAST_RELAY_H_
#define PCOMM_MULTICAST_RELAY_H_

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "pcomm/base/options.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/receiver.h"
#include "pcomm/core/states.h"
#include "pcomm/core/wait_set.h"
#include "pcomm/core/watcher.h"
#include "pcomm/multicast/fanout.h"
#include "pcomm/peer/spanning_tree.h"

namespace pcomm::internal {

// Holds a name space for one multicast channel, and this rank's place in its
// tree.
struct MulticastSite {
  Handle<GroupState> group;
  Branch branch;
};

// A relay runs on each leader but the root. Whenever the rank makes progress,
// it passes on what the parent sends: to its children, and to all readers on
// its host, itself included.
class Relay {
 public:
  // `site` must outlive the relay.
  Relay(MulticastSite& site, std::string_view name, MessageType type)
      : site_(site), name_(name), type_(std::move(type)) {}

  absl::Status Start();

  // Passes on what it can without waiting. Any thread may call it.
  void Pump();

  // Returns OK, or why the relay has ended.
  absl::Status cause() const { return ended_ ? cause_ : absl::OkStatus(); }

 private:
  absl::Status PassOn();
  absl::Status OpenFanout(const ChannelOptions& options, const Coding& coding);
  void End(absl::Status cause);

  MulticastSite& site_;
  std::string name_;
  MessageType type_;
  Handle<WaitSetState> news_;
  std::optional<RawReceiver> parent_;
  RawMessage message_;  // This one waits for a free slot.
  // The first message opens the fanout, because it tells the layout.
  std::unique_ptr<Fanout> fanout_;
  bool parent_has_failed_ = false;
  absl::Status cause_;
  std::atomic<bool> ended_ = false;
  std::atomic_flag busy_;
  // This comes last, so that no run outlives the rest.
  Handle<WatcherState> watcher_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_MULTICAST_RELAY_H_
