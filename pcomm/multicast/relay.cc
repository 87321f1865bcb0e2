#include "pcomm/multicast/relay.h"

#include <atomic>
#include <cstddef>
#include <utility>

#include "absl/status/status.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/receiver.h"
#include "pcomm/core/states.h"
#include "pcomm/core/wait_set.h"
#include "pcomm/core/watcher.h"
#include "pcomm/multicast/fanout.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

absl::Status Relay::Start() {
  GroupState* const group = site_.group.get();
  site_.branch.neighbours.push_back(RankIn(group));
  PCOMM_ASSIGN_OR_RETURN(
      Handle<ReceiverState> parent,
      OpenReceiver(group, Rank(site_.branch.parent), name_, type_));
  parent_.emplace(std::move(parent));
  PCOMM_RETURN_IF_ERROR(AddMember(news_, WaitTargetOf(parent_->get()), 0));
  PCOMM_ASSIGN_OR_RETURN(watcher_,
                         Watch(WaitTargetOf(news_.get()), [this] { Pump(); }));
  return absl::OkStatus();
}

void Relay::Pump() {
  if (busy_.test_and_set(std::memory_order_acquire)) return;
  if (!ended_.load(std::memory_order_relaxed)) {
    if (absl::Status status = PassOn(); !status.ok()) End(std::move(status));
  }
  busy_.clear(std::memory_order_release);
}

absl::Status Relay::PassOn() {
  const WaitTarget parent = WaitTargetOf(parent_->get());
  while (true) {
    if (message_.empty()) {
      absl::Status received = parent_->Receive(kDoNotWait, message_);
      parent_has_failed_ = !received.ok();
      PCOMM_RETURN_IF_ERROR(received);
      if (message_.empty()) {
        return fanout_ == nullptr ? absl::OkStatus()
                                  : fanout_->TryReserve().status();
      }
      // While a message waits for a slot, the next one is no news.
      PCOMM_RETURN_IF_ERROR(RemoveMember(news_.get(), parent));
    }
    const RingLayout& layout = message_.port().reader().layout();
    PCOMM_RETURN_IF_ERROR(
        OpenFanout({layout.capacity, static_cast<int>(layout.depth)},
                   CodingOfChannel(message_)));
    PCOMM_ASSIGN_OR_RETURN(std::byte* const slot, fanout_->TryReserve());
    if (slot == nullptr) return absl::OkStatus();
    const size_t count = message_.count();
    CopySlot(message_.slot(), slot, layout, count);
    message_ = RawMessage();
    PCOMM_RETURN_IF_ERROR(fanout_->Send(count));
    PCOMM_RETURN_IF_ERROR(AddMember(news_, parent, 0));
  }
}

absl::Status Relay::OpenFanout(const ChannelOptions& options,
                               const Coding& coding) {
  if (fanout_ != nullptr) return absl::OkStatus();
  PCOMM_ASSIGN_OR_RETURN(
      fanout_, Fanout::Open(*site_.group,
                            {name_, type_, options, coding,
                             site_.branch.neighbours, site_.branch.children,
                             /*relays=*/true},
                            news_));
  return absl::OkStatus();
}

void Relay::End(absl::Status cause) {
  // OutOfRange is a clean end only if it comes from the parent.
  const bool has_closed = absl::IsOutOfRange(cause);
  cause_ = has_closed && !parent_has_failed_
               ? absl::AbortedError(cause.message())
               : std::move(cause);
  ended_ = true;
  message_ = RawMessage();
  parent_.reset();
  // Those who wait on this rank learn of the end only through its channels.
  if (const absl::Status opened = OpenFanout({}, {}); !opened.ok()) {
    Revoke(*site_.group, opened).IgnoreError();
  } else if (has_closed && parent_has_failed_) {
    fanout_->Close().IgnoreError();
  }
  fanout_.reset();
}

}  // namespace pcomm::internal
