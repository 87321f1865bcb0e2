#include "pcomm/multicast/multicast.h"

#include <cstddef>
#include <cstring>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/channel_name.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/receiver.h"
#include "pcomm/core/sender.h"
#include "pcomm/core/states.h"
#include "pcomm/multicast/fanout.h"
#include "pcomm/multicast/relay.h"
#include "pcomm/peer/spanning_tree.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/ring/layout.h"
#include "pcomm/ring/stand_in.h"

namespace pcomm::internal {
namespace {

absl::StatusOr<MulticastSite> SiteOf(GroupState* group, Rank root,
                                     std::string_view name) {
  PCOMM_RETURN_IF_ERROR(CheckName("channel", name));
  PCOMM_RETURN_IF_ERROR(HostOf(group, root).status());
  PCOMM_ASSIGN_OR_RETURN(const std::vector<int> hosts, HostsOf(group));
  PCOMM_ASSIGN_OR_RETURN(
      Handle<GroupState> twin,
      NewTwin(group, absl::StrCat("multicast ", root, " ", name)));
  return MulticastSite{std::move(twin),
                       BranchOf(hosts, root.value(), RankIn(group))};
}

// Holds the root's fanout and its one loan, which may outlive the sender and go
// to another thread.
class RootLoan final : public LoanStandIn,
                       public std::enable_shared_from_this<RootLoan> {
 public:
  explicit RootLoan(std::unique_ptr<Fanout> fanout)
      : fanout_(std::move(fanout)) {}

  absl::StatusOr<RawLoan> TryLend() {
    const std::lock_guard lock(mutex_);
    if (while_lent_ != nullptr) {
      return absl::FailedPreconditionError(
          "a multicast channel has one Loan at a time; send or drop it first");
    }
    PCOMM_ASSIGN_OR_RETURN(std::byte* const slot, fanout_->TryReserve());
    if (slot == nullptr) return RawLoan();
    PointAt(slot, fanout_->layout());
    while_lent_ = shared_from_this();
    return RawLoan(this, kStandInSlot);
  }

  absl::Status Send(size_t count) override {
    std::shared_ptr<RootLoan> self;
    const std::lock_guard lock(mutex_);
    self = std::move(while_lent_);
    if (!closed_) return fanout_->Send(count);
    return absl::FailedPreconditionError("the MulticastSender was closed");
  }

  void Return() override {
    std::shared_ptr<RootLoan> self;
    const std::lock_guard lock(mutex_);
    self = std::move(while_lent_);
  }

  // It holds no mutex, because a handler that runs during its wait may send.
  absl::Status Flush(const Deadline& deadline) {
    return fanout_->Flush(deadline);
  }

  absl::Status CloseChannels() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    return fanout_->Close();
  }

 private:
  std::mutex mutex_;
  std::unique_ptr<Fanout> fanout_;
  // The object keeps itself alive by this.
  std::shared_ptr<RootLoan> while_lent_;
  bool closed_ = false;
};

// This is a message in a shared slot. It holds the SlotRef that led to it.
class SharedSlotMessage final : public MessageStandIn {
 public:
  SharedSlotMessage(RawMessage ref, std::byte* slot, size_t payload)
      : ref_(std::move(ref)) {
    PointAt(slot, payload);
  }

  void Return() override { delete this; }

 private:
  RawMessage ref_;
};

// Returns the message that a SlotRef points at, which a peer may have made up.
absl::StatusOr<RawMessage> Follow(RawMessage message, const MessageType& type) {
  const std::span<std::byte> slots = SharedSlotsOf(message);
  SlotRef ref;
  if (message.count() * type.element.size >= sizeof ref) {
    std::memcpy(&ref, message.payload(), sizeof ref);
  }
  if (ref.slot % kCacheLine != 0 || ref.payload > slots.size() ||
      ref.payload % type.element.alignment != 0 || ref.slot > ref.payload ||
      ref.payload - ref.slot <
          RingLayout::HeaderOffset(type.header.alignment) + type.header.size ||
      ref.count > (slots.size() - ref.payload) / type.element.size) {
    return absl::DataLossError("a multicast message lies outside its memory");
  }
  return RawMessage({new SharedSlotMessage(std::move(message), &slots[ref.slot],
                                           ref.payload - ref.slot),
                     kStandInSlot, ref.count});
}

}  // namespace

struct MulticastSenderState {
  MulticastSite site;
  Handle<WaitSetState> credits;
  std::shared_ptr<RootLoan> loan;
};

struct MulticastReceiverState {
  MulticastSite site;
  MessageType type;
  std::unique_ptr<Relay> relay;  // It is null unless this rank leads its host.
  RawReceiver refs;
};

void Drop(MulticastSenderState* sender) { delete sender; }
void Drop(MulticastReceiverState* receiver) { delete receiver; }

absl::StatusOr<Handle<MulticastSenderState>> OpenMulticastSender(
    GroupState* group, std::string_view name, MessageType type,
    const ChannelOptions& options) {
  if (group == nullptr) return MovedFromError("Group");
  PCOMM_RETURN_IF_ERROR(LayoutOf(type, options).status());
  PCOMM_ASSIGN_OR_RETURN(MulticastSite site,
                         SiteOf(group, Rank(RankIn(group)), name));
  const Coding coding = CodingOf(type.element, options);
  Handle<WaitSetState> credits;
  PCOMM_ASSIGN_OR_RETURN(std::unique_ptr<Fanout> fanout,
                         Fanout::Open(*site.group,
                                      {name, std::move(type), options, coding,
                                       site.branch.neighbours,
                                       site.branch.children, /*relays=*/false},
                                      credits));
  return Handle<MulticastSenderState>(
      new MulticastSenderState{std::move(site), std::move(credits),
                               std::make_shared<RootLoan>(std::move(fanout))});
}

absl::StatusOr<RawLoan> Reserve(MulticastSenderState* sender,
                                const Deadline& deadline) {
  if (sender == nullptr) return MovedFromError("MulticastSender");
  while (true) {
    PCOMM_ASSIGN_OR_RETURN(RawLoan loan, sender->loan->TryLend());
    if (!loan.empty() || !deadline.waits()) return loan;
    PCOMM_RETURN_IF_ERROR(
        InContext("a multicast receiver has freed no slot",
                  Select(sender->credits.get(), deadline).status()));
  }
}

absl::Status Flush(MulticastSenderState* sender, const Deadline& deadline) {
  if (sender == nullptr) return MovedFromError("MulticastSender");
  return sender->loan->Flush(deadline);
}

absl::Status Close(Handle<MulticastSenderState> sender) {
  if (sender == nullptr) return MovedFromError("MulticastSender");
  return sender->loan->CloseChannels();
}

absl::StatusOr<Handle<MulticastReceiverState>> OpenMulticastReceiver(
    GroupState* group, Rank root, std::string_view name, MessageType type) {
  if (group == nullptr) return MovedFromError("Group");
  if (root.value() == RankIn(group)) {
    return absl::InvalidArgumentError(
        "a multicast goes to the other members; its root cannot receive it");
  }
  PCOMM_ASSIGN_OR_RETURN(MulticastSite site, SiteOf(group, root, name));
  const int leader = site.branch.leader;
  PCOMM_ASSIGN_OR_RETURN(
      Handle<ReceiverState> refs,
      OpenReceiver(site.group.get(), Rank(leader), name, type));
  Handle<MulticastReceiverState> receiver(new MulticastReceiverState{
      std::move(site), type, nullptr, RawReceiver(std::move(refs))});
  if (leader == RankIn(group)) {
    receiver->relay =
        std::make_unique<Relay>(receiver->site, name, std::move(type));
    PCOMM_RETURN_IF_ERROR(receiver->relay->Start());
  }
  return receiver;
}

absl::StatusOr<RawMessage> Receive(MulticastReceiverState* receiver,
                                   const Deadline& deadline) {
  if (receiver == nullptr) return MovedFromError("MulticastReceiver");
  Relay* const relay = receiver->relay.get();
  if (relay != nullptr) relay->Pump();
  RawMessage ref;
  const absl::Status status = receiver->refs.Receive(deadline, ref);
  if (absl::IsAborted(status) && relay != nullptr) {
    PCOMM_RETURN_IF_ERROR(relay->cause());
  }
  PCOMM_RETURN_IF_ERROR(status);
  if (ref.empty()) return ref;
  return Follow(std::move(ref), receiver->type);
}

absl::Status Close(Handle<MulticastReceiverState> receiver) {
  if (receiver == nullptr) return MovedFromError("MulticastReceiver");
  return Close(receiver->refs.Release());
}

WaitTarget WaitTargetOf(MulticastReceiverState* receiver) {
  return receiver == nullptr ? WaitTarget()
                             : WaitTargetOf(receiver->refs.get());
}

}  // namespace pcomm::internal
