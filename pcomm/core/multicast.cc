// multicast_handles.h. Every receiver reads slips from its host's leader; a
// leader other than the root also relays what its parent sends.

#include <atomic>
#include <cstring>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/fanout.h"
#include "pcomm/core/handle_checks.h"
#include "pcomm/core/multicast_handles.h"
#include "pcomm/peer/spanning_tree.h"
#include "pcomm/ring/stand_in.h"

namespace pcomm::internal {
namespace {

// A name space for one multicast channel, and this rank's place in its tree.
struct Site {
  Handle<GroupState> group;
  Branch branch;
};

absl::StatusOr<Site> SiteOf(GroupState& group, int root,
                            std::string_view name) {
  PCOMM_RETURN_IF_ERROR(CheckName("channel", name));
  const RankMap& rank_map = group.record->members();
  PCOMM_RETURN_IF_ERROR(rank_map.CheckedJobRankOf(root).status());
  std::vector<int> hosts(rank_map.size());
  for (int group_rank = 0; group_rank < rank_map.size(); ++group_rank) {
    hosts[group_rank] = group.engine->HostOf(rank_map.JobRankOf(group_rank));
  }
  PCOMM_ASSIGN_OR_RETURN(
      Handle<GroupState> twin,
      NewTwin(&group, absl::StrCat("multicast ", root, name)));
  return Site{std::move(twin),
              BranchOf(hosts, root, rank_map.own_group_rank())};
}

// The root's fanout and its one loan, which may outlive the sender.
class RootLoan final : public LoanStandIn {
 public:
  explicit RootLoan(std::unique_ptr<Fanout> fanout)
      : fanout_(std::move(fanout)) {}

  // Returns whether it could.
  absl::StatusOr<bool> TryLend(const std::shared_ptr<RootLoan>& self) {
    const std::lock_guard lock(mutex_);
    if (lent_ != nullptr) {
      return absl::FailedPreconditionError(
          "a multicast channel has one Loan at a time; send or drop it first");
    }
    PCOMM_ASSIGN_OR_RETURN(std::byte* const slot, fanout_->TryReserve());
    if (slot == nullptr) return false;
    PointAt(slot, fanout_->layout());
    lent_ = self;
    return true;
  }

  absl::Status Send(size_t count) override {
    std::shared_ptr<RootLoan> self;
    const std::lock_guard lock(mutex_);
    self = std::move(lent_);
    if (!closed_) return fanout_->Send(count);
    return absl::FailedPreconditionError("the MulticastSender was closed");
  }
  void Return() override {
    std::shared_ptr<RootLoan> self;
    const std::lock_guard lock(mutex_);
    self = std::move(lent_);
  }

  // It holds no mutex, because a handler that runs during its wait may send.
  absl::Status Flush(Countdown& wait) { return fanout_->Flush(wait); }
  absl::Status CloseChannels() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    return fanout_->Close();
  }

 private:
  std::mutex mutex_;
  std::unique_ptr<Fanout> fanout_;
  std::shared_ptr<RootLoan> lent_;  // Itself, while the loan is out.
  bool closed_ = false;
};

// Passes on what the parent sends, whenever this rank makes progress.
class Relay {
 public:
  Relay(Site& site, std::string_view name, MessageType type)
      : site_(site), name_(name), type_(std::move(type)) {}
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay() {
    watcher_.reset();
    DropMessage();
  }

  absl::Status Start() {
    site_.branch.neighbours.push_back(RankIn(site_.group.get()));
    PCOMM_ASSIGN_OR_RETURN(
        parent_,
        OpenReceiver(site_.group.get(), site_.branch.parent, name_, type_));
    PCOMM_RETURN_IF_ERROR(AddMember(news_, AsMember(parent_.get()), 0));
    PCOMM_ASSIGN_OR_RETURN(watcher_,
                           Watch(AsMember(news_.get()), [this] { Pump(); }));
    return absl::OkStatus();
  }

  void Pump() {
    if (busy_.test_and_set(std::memory_order_acquire)) return;
    if (!ended_.load(std::memory_order_relaxed)) {
      if (absl::Status status = PassOn(); !status.ok()) End(std::move(status));
    }
    busy_.clear(std::memory_order_release);
  }

  // Why it has ended, or OK.
  absl::Status cause() const { return ended_ ? cause_ : absl::OkStatus(); }

 private:
  absl::Status PassOn() {
    while (true) {
      if (message_.port == nullptr) {
        absl::Status received =
            Receive(parent_.get(), nullptr, port_, message_);
        from_parent_ = !received.ok();
        PCOMM_RETURN_IF_ERROR(received);
        if (message_.port == nullptr) {
          return fanout_ == nullptr ? absl::OkStatus()
                                    : fanout_->TryReserve().status();
        }
        PCOMM_RETURN_IF_ERROR(
            RemoveMember(news_.get(), AsMember(parent_.get())));
      }
      const RingReader& reader = message_.port->reader();
      const RingLayout& layout = reader.layout();
      // Every port that a channel delivers from is an InRing.
      PCOMM_RETURN_IF_ERROR(
          OpenFanout({layout.capacity, static_cast<int>(layout.depth)},
                     static_cast<const InRing*>(message_.port)->coding()));
      PCOMM_ASSIGN_OR_RETURN(std::byte* const slot, fanout_->TryReserve());
      if (slot == nullptr) return absl::OkStatus();
      CopySlot(reader.slot(message_.slot), slot, layout, message_.count);
      PCOMM_RETURN_IF_ERROR(fanout_->Send(DropMessage()));
      PCOMM_RETURN_IF_ERROR(AddMember(news_, AsMember(parent_.get()), 0));
    }
  }

  absl::Status OpenFanout(const ChannelOptions& options, const Coding& coding) {
    if (fanout_ != nullptr) return absl::OkStatus();
    PCOMM_ASSIGN_OR_RETURN(
        fanout_,
        Fanout::Open(*site_.group,
                     {name_, type_, options, coding, site_.branch.neighbours,
                      site_.branch.children, /*relays=*/true},
                     news_));
    return absl::OkStatus();
  }

  // Returns its count.
  size_t DropMessage() {
    const Delivery message = std::exchange(message_, {});
    if (message.port != nullptr) {
      ReturnMessage(*message.port, message.slot, Handover::kGateClosed);
    }
    return message.count;
  }

  void End(absl::Status cause) {
    const bool clean = from_parent_ && absl::IsOutOfRange(cause);
    cause_ = from_parent_ || !absl::IsOutOfRange(cause)
                 ? std::move(cause)
                 : absl::AbortedError(cause.message());
    ended_ = true;
    DropMessage();
    parent_.reset();
    // Those who wait on this rank learn of the end only through its channels.
    if (const absl::Status opened = OpenFanout({}, {}); !opened.ok()) {
      Revoke(*site_.group, opened).IgnoreError();
    } else if (clean) {
      fanout_->Close().IgnoreError();
    }
    fanout_.reset();
  }

  Site& site_;
  std::string name_;
  MessageType type_;
  Handle<WaitSetState> news_;
  Handle<ReceiveChannel> parent_;
  ReaderPort* port_ = nullptr;
  Delivery message_;  // Waits for a slot.
  std::unique_ptr<Fanout> fanout_;
  Handle<Watcher> watcher_;
  bool from_parent_ = false;  // The last failure.
  absl::Status cause_;
  std::atomic<bool> ended_ = false;
  std::atomic_flag busy_;
};

// A message in the annex, which holds its slip.
class SharedSlotMessage final : public MessageStandIn {
 public:
  SharedSlotMessage(const Delivery& slot_ref, std::byte* slot, size_t payload)
      : slip_(slot_ref) {
    PointAt(slot, payload);
  }
  void Return() override {
    ReturnMessage(*slip_.port, slip_.slot, Handover::kGateClosed);
    delete this;
  }

 private:
  Delivery slip_;
};

}  // namespace

struct Multicaster {
  Site site;
  Handle<WaitSetState> credits;
  std::shared_ptr<RootLoan> loan;
};

struct Listener {
  Site site;
  MessageType type;
  std::unique_ptr<Relay> relay = nullptr;
  Handle<ReceiveChannel> slot_refs = nullptr;
  ReaderPort* port = nullptr;
};

absl::StatusOr<Handle<Multicaster>> OpenMulticaster(
    GroupState* group, std::string_view name, MessageType type,
    const ChannelOptions& options) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  PCOMM_RETURN_IF_ERROR(LayoutOf(type, options).status());
  PCOMM_ASSIGN_OR_RETURN(Site site, SiteOf(*group, RankIn(group), name));
  const Coding coding = CodingOf(type.element, options);
  Handle<WaitSetState> credits;
  PCOMM_ASSIGN_OR_RETURN(std::unique_ptr<Fanout> fanout,
                         Fanout::Open(*site.group,
                                      {name, std::move(type), options, coding,
                                       site.branch.neighbours,
                                       site.branch.children, /*relays=*/false},
                                      credits));
  return Handle<Multicaster>(
      new Multicaster{std::move(site), std::move(credits),
                      std::make_shared<RootLoan>(std::move(fanout))});
}

absl::Status Reserve(Multicaster* sender, const WaitOptions* wait,
                     WriterPort*& port, uint32_t& slot) {
  if (sender == nullptr) return MovedFromError("MulticastSender");
  // One timeout covers all the waits for the receivers' credits.
  Platform& platform = sender->site.group->engine->platform();
  WaitOptions rest = wait == nullptr ? WaitOptions() : *wait;
  while (true) {
    PCOMM_ASSIGN_OR_RETURN(const bool lent,
                           sender->loan->TryLend(sender->loan));
    if (lent) {
      port = sender->loan.get();
      slot = kStandInSlot;
    }
    if (lent || wait == nullptr) return absl::OkStatus();
    const Nanos start = platform.Now();
    PCOMM_RETURN_IF_ERROR(
        InContext("a multicast receiver has freed no slot",
                  Select(sender->credits.get(), &rest).status()));
    if (rest.timeout) *rest.timeout -= absl::FromChrono(platform.Now() - start);
  }
}

absl::Status Flush(Multicaster* sender, const WaitOptions& wait) {
  if (sender == nullptr) return MovedFromError("MulticastSender");
  const JobClock clock = ClockOf(*sender->site.group);
  Countdown countdown(clock, wait);
  return sender->loan->Flush(countdown);
}

absl::Status Close(Handle<Multicaster> sender) {
  if (sender == nullptr) return MovedFromError("MulticastSender");
  return sender->loan->CloseChannels();
}

void HandleDeleter::operator()(Multicaster* sender) const { delete sender; }

absl::StatusOr<Handle<Listener>> OpenListener(GroupState* group, int root,
                                              std::string_view name,
                                              MessageType type) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  if (root == RankIn(group)) {
    return absl::InvalidArgumentError(
        "a multicast goes to the other members; its root cannot receive it");
  }
  PCOMM_ASSIGN_OR_RETURN(Site site, SiteOf(*group, root, name));
  Handle<Listener> listener(new Listener{std::move(site), type});
  const Branch& branch = listener->site.branch;
  PCOMM_ASSIGN_OR_RETURN(
      listener->slot_refs,
      OpenReceiver(listener->site.group.get(), branch.leader, name, type));
  if (branch.leader == RankIn(group)) {
    listener->relay =
        std::make_unique<Relay>(listener->site, name, std::move(type));
    PCOMM_RETURN_IF_ERROR(listener->relay->Start());
  }
  return listener;
}

absl::Status Receive(Listener* receiver, const WaitOptions* wait,
                     Delivery& delivery) {
  if (receiver == nullptr) return MovedFromError("MulticastReceiver");
  Relay* const relay = receiver->relay.get();
  if (relay != nullptr) relay->Pump();
  Delivery taken;
  absl::Status status =
      Receive(receiver->slot_refs.get(), wait, receiver->port, taken);
  if (absl::IsAborted(status) && relay != nullptr && !relay->cause().ok()) {
    return relay->cause();
  }
  if (taken.port == nullptr) return status;

  // Every port that a channel delivers from is an InRing.
  const auto& ring = static_cast<const InRing&>(*taken.port);
  const std::span<std::byte> shared_slots = ring.shared_slots();
  const RingLayout& slot_refs = ring.reader().layout();
  SlotRef slot_ref;
  if (taken.count * slot_refs.element_size >= sizeof slot_ref) {
    std::memcpy(&slot_ref, ring.reader().slot(taken.slot) + slot_refs.payload,
                sizeof slot_ref);
  }
  const Extent header = receiver->type.header.extent();
  if (slot_ref.slot % kCacheLine != 0 ||
      slot_ref.payload > shared_slots.size() ||
      slot_ref.payload % receiver->type.element.alignment != 0 ||
      slot_ref.slot > slot_ref.payload ||
      slot_ref.payload - slot_ref.slot <
          RingLayout::HeaderOffset(header.alignment) + header.size ||
      slot_ref.count >
          (shared_slots.size() - slot_ref.payload) / slot_refs.element_size) {
    ReturnMessage(*taken.port, taken.slot, Handover::kGateClosed);
    return absl::DataLossError("a multicast message lies outside its memory");
  }
  delivery = {new SharedSlotMessage(taken, &shared_slots[slot_ref.slot],
                                    slot_ref.payload - slot_ref.slot),
              kStandInSlot, slot_ref.count};
  return absl::OkStatus();
}

absl::Status Close(Handle<Listener> receiver) {
  if (receiver == nullptr) return MovedFromError("MulticastReceiver");
  return Close(std::move(receiver->slot_refs));
}

Member AsMember(Listener* receiver) {
  return receiver == nullptr ? Member() : AsMember(receiver->slot_refs.get());
}

void HandleDeleter::operator()(Listener* receiver) const { delete receiver; }

}  // namespace pcomm::internal
