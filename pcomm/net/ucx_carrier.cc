#include "pcomm/net/ucx_carrier.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/assertion.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"
#include "pcomm/net/inbox.h"
#include "pcomm/net/lifelines.h"
#include "pcomm/net/ucx_context.h"
#include "pcomm/net/ucx_link.h"
#include "pcomm/net/ucx_log.h"
#include "pcomm/net/ucx_remote_memory.h"
#include "pcomm/net/ucx_segment.h"
#include "pcomm/net/ucx_settings.h"
#include "pcomm/net/ucx_worker.h"

namespace pcomm::internal {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr int kMostRoundsPerPoll = 64;
// Flow control ends a drain long before this, as no credit goes out meanwhile.
constexpr int kMostRoundsToDrain = 1 << 16;
// A forced close needs no answer, so it ends in a few rounds.
constexpr Nanos kLongestClose = milliseconds(20);
// UCX skips a device, or crashes, if descriptors run out while it starts.
constexpr int kDescriptorsToStart = 16;
// A put wakes nobody, its hint may overtake it, and some lanes have no events
// at all. So while such data can come, or operations are queued, a sleep is
// bounded; the bound doubles while all is quiet.
constexpr Nanos kShortestSleep = microseconds(50);
constexpr Nanos kLongestSleep = milliseconds(40);

struct WorkerAddress {
  std::string_view settings;
  std::string_view ucx;
  std::string_view lifeline;
  uint8_t may_put;
  static auto Fields(auto& s) {
    return std::tie(s.settings, s.ucx, s.lifeline, s.may_put);
  }
};

class UcxRegistration final : public Registration {
 public:
  // `put_count` is null unless the peer may put, and counts those that it may.
  UcxRegistration(Inbox& inbox, uint64_t id, size_t* put_count)
      : inbox_(inbox), id_(id), put_count_(put_count) {
    if (put_count_ != nullptr) ++*put_count_;
  }
  ~UcxRegistration() override {
    inbox_.Withdraw(id_);
    if (put_count_ != nullptr) --*put_count_;
  }
  bool mediated() const override { return put_count_ == nullptr; }

 private:
  Inbox& inbox_;
  uint64_t id_;
  size_t* put_count_;
};

Pool NewPool(UcxContext& context) {
  const bool pinned = UcxSegment::ArePinned(context);
  const Pool::SegmentFactory factory = [&context, pinned](size_t size) {
    return UcxSegment::Allocate(context, size, pinned);
  };
  return Pool(factory, /*dedicated=*/pinned ? factory : nullptr);
}

class UcxCarrierImpl final : public UcxCarrier, private Inbox::Listener {
 public:
  UcxCarrierImpl(std::unique_ptr<UcxContext> context, int rank, int job_size,
                 uint64_t job_secret)
      : context_(std::move(context)),
        head_{.job_secret = job_secret, .rank = rank},
        pool_(NewPool(*context_)),
        inbox_(job_secret, job_size) {}

  ~UcxCarrierImpl() override { Stop(); }

  absl::Status Start(Lifelines::Options lifelines) {
    for (const Lane& lane : context_->resources()) {
      lifelines.devices.push_back(lane.device);
    }
    PCOMM_ASSIGN_OR_RETURN(worker_, UcxWorker::Create(*context_, inbox_));
    PCOMM_ASSIGN_OR_RETURN(lifelines_, Lifelines::Create(std::move(lifelines)));
    FillReserve();
    return absl::OkStatus();
  }

  std::string Address() const override {
    return ToWire(WorkerAddress{SharedUcxSettings(), worker_->address(),
                                lifelines_->Address(), context_->may_put()});
  }

  absl::Status Meet(std::vector<std::string> addresses) override {
    const std::string settings = SharedUcxSettings();
    for (const std::string& bytes : addresses) {
      const std::optional<WorkerAddress> address =
          FromWire<WorkerAddress>(bytes);
      if (!address) return absl::DataLossError("a UCX address is malformed");
      if (address->settings != settings) {
        return absl::InvalidArgumentError(absl::StrCat(
            "all ranks need the same UCX segment sizes, but rank ", head_.rank,
            " has ", settings, " and rank ", &bytes - addresses.data(), " has ",
            address->settings));
      }
    }
    addresses_ = std::move(addresses);
    return absl::OkStatus();
  }

  bool shares_memory() const override { return false; }
  std::string_view NameOfLink(int peer) override {
    return LinkTo(peer).uses_puts() ? "ucx-put" : "ucx-chunked";
  }
  std::string DescribeLink(int peer) override {
    return LinkTo(peer).Describe();
  }
  void Connect(int peer) override { LinkTo(peer); }
  void Disconnect(int peer, absl::Status cause) override {
    inbox_.Mute(peer);
    FindOrAddLink(peer).MarkFailed(std::move(cause));
  }
  void SendFrame(int peer, std::string_view frame, Urgency urgency) override {
    LinkTo(peer).outbox().Post(frame, urgency);
  }
  size_t CountDeferred(int peer) override {
    return LinkTo(peer).outbox().CountDeferred();
  }
  void SendDeferred(int peer) override { LinkTo(peer).outbox().SendDeferred(); }
  uint64_t Flush(int peer, Safety safe) override {
    return LinkTo(peer).outbox().Flush(safe);
  }
  bool IsFlushed(int peer, uint64_t mark) override {
    return LinkTo(peer).endpoint().ended() >= mark;
  }

  Pool& pool() override { return pool_; }

  absl::StatusOr<std::shared_ptr<Block>> Adopt(
      std::span<std::byte> bytes, const std::shared_ptr<void>& owner) override {
    PCOMM_ASSIGN_OR_RETURN(std::unique_ptr<UcxSegment> segment,
                           UcxSegment::Adopt(*context_, bytes, owner));
    return pool_.Wrap(std::move(segment));
  }

  absl::StatusOr<Registered> Register(int peer, const Slice& slice,
                                      uint64_t token) override {
    const std::optional<PutTarget> put_target = OfferPuts(LinkTo(peer), slice);
    const uint64_t id = inbox_.Register(peer, slice.bytes(), token);
    return Registered{
        std::make_unique<UcxRegistration>(
            inbox_, id, put_target ? &put_registrations_ : nullptr),
        ToWire(UcxKey{id, put_target.value_or(PutTarget())})};
  }

  absl::StatusOr<std::unique_ptr<RemoteMemory>> Attach(int peer,
                                                       std::string_view key,
                                                       size_t size) override {
    return AttachRemoteMemory(LinkTo(peer), key, size);
  }

  bool CanGet(int peer) override { return LinkTo(peer).can_get(); }

  bool NeedsPoll() const override { return true; }

  bool Advance(Poll poll, CarrierEvents& events) override {
    events_ = &events;
    if (poll == Poll::kFull) SendAllDeferred();
    bool changed = (poll == Poll::kFull || lifelines_->any_connecting()) &&
                   PollLifelines();
    changed |= Progress(poll == Poll::kFull ? kMostRoundsPerPoll : 1);
    changed |= inbox_.has_news();
    inbox_.Report(*this);
    if (!work_.busy.empty()) changed |= PumpBusyLinks();
    if (CountUcxShortages().all != shortages_.all) HandleShortage();
    while (!work_.failed.empty()) {
      ReapFailed();
      changed = true;
    }
    if (changed) sleep_bound_ = kShortestSleep;
    return changed;
  }

  SleepPlan PrepareToSleep() override {
    SendAllDeferred();
    SleepPlan plan = {worker_->descriptor(), lifelines_->descriptor(),
                      lifelines_->TimeUntilPoll()};
    if (PumpBusyLinks() || inbox_.has_news() || !work_.failed.empty() ||
        !worker_->Arm()) {
      plan.longest = Nanos::zero();
    } else if (put_registrations_ > 0 || has_silent_lanes_ ||
               !work_.busy.empty()) {
      plan.longest = std::min(
          plan.longest, std::exchange(sleep_bound_, std::min(2 * sleep_bound_,
                                                             kLongestSleep)));
    }
    return plan;
  }

  absl::Status health() const override {
    return health_.ok() && lifelines_ != nullptr
               ? lifelines_->listener().health()
               : health_;
  }

  void SayGoodbye() override {
    Progress(kMostRoundsPerPoll);
    leaving_ = true;
    for (const auto& [peer, link] : links_) link->SayGoodbye();
  }
  bool GoodbyesAreFlushed() override {
    return std::ranges::all_of(links_, [](const auto& entry) {
      return entry.second->goodbye_is_flushed();
    });
  }

  void Stop() override {
    if (worker_ == nullptr) return;
    // Not every transport has a connection whose end the peer would see.
    if (!leaving_) {
      for (const auto& [peer, link] : links_) {
        link->outbox().SendFin(Fin::kDropped);
      }
    }
    reserve_.clear();
    for (const auto& [peer, link] : links_) link->Close();
    // This drops what was deferred, which would keep its link busy.
    SendAllDeferred();
    const auto deadline = std::chrono::steady_clock::now() + kLongestClose;
    for (int round = 0;
         !work_.busy.empty() && (round < kMostRoundsPerPoll ||
                                 std::chrono::steady_clock::now() < deadline);
         ++round) {
      worker_->Progress();
      PumpBusyLinks();
    }
    work_ = {};
    links_.clear();
    worker_.reset();
    lifelines_.reset();
  }

 private:
  // Returns the link, and starts to connect it if it is new.
  UcxLink& LinkTo(int peer) {
    const auto found = links_.find(peer);
    if (found != links_.end()) return *found->second;
    UcxLink& link = FindOrAddLink(peer);
    const absl::StatusOr<bool> connected =
        lifelines_->Connect(peer, AddressOf(peer).lifeline);
    if (!connected.ok() || *connected) OnLifeline(link, connected.status());
    return link;
  }

  // A link that this adds never connects unless the caller sees to it.
  UcxLink& FindOrAddLink(int peer) {
    std::unique_ptr<UcxLink>& link = links_[peer];
    if (link == nullptr) {
      link =
          std::make_unique<UcxLink>(peer, AddressOf(peer).may_put != 0,
                                    *context_, *worker_, inbox_, head_, work_);
      if (leaving_) link->SayGoodbye();
    }
    return *link;
  }

  // Meet has checked every address.
  WorkerAddress AddressOf(int peer) const {
    PCOMM_ASSERT(peer >= 0 && peer < std::ssize(addresses_));
    return FromWire<WorkerAddress>(addresses_[peer]).value_or(WorkerAddress());
  }

  void Open(UcxLink& link) {
    link.Open(AddressOf(link.peer()).ucx);
    has_silent_lanes_ |= !link.wakes_sleepers();
  }

  void OnLifeline(UcxLink& link, absl::Status status) {
    if (!status.ok()) return link.MarkFailed(std::move(status));
    Open(link);
    if (const std::vector<Lane> lanes = link.endpoint().Lanes();
        !lanes.empty()) {
      lifelines_->Follow(link.peer(), lanes.front().device,
                         lanes.front().transport == "tcp");
    }
  }

  bool PollLifelines() {
    bool changed = false;
    lifelines_->Poll([&](int peer, absl::Status status) {
      OnLifeline(*links_.at(peer), std::move(status));
      changed = true;
    });
    return changed;
  }

  // UCX does not say which connection a shortage has cost, and may leave both
  // of its ends waiting. So every link that UCX may be making fails with it.
  void HandleShortage() {
    const UcxShortages now = CountUcxShortages();
    const absl::Status shortage = LastUcxShortage("connect over UCX");
    const auto blame = [&](UcxLink& link) {
      if (!link.MayLackResources()) return;
      link.BlameShortage(shortage);
      if (now.accepts != shortages_.accepts) {
        health_ = InContext("UCX has stopped listening for peers", shortage);
      }
    };
    // A peer greets on its lifeline before it connects over UCX.
    PollLifelines();
    for (const int peer : lifelines_->listener().Peers()) {
      blame(FindOrAddLink(peer));
    }
    for (const auto& [peer, link] : links_) {
      if (link->was_opened()) blame(*link);
    }
    // Otherwise some of those peers are still unknown.
    if (lifelines_->listener().health().ok()) shortages_ = now;
  }

  bool Progress(int most_rounds) {
    int rounds = 0;
    while (rounds < most_rounds && worker_->Progress()) ++rounds;
    return rounds > 0;
  }

  bool PumpBusyLinks() {
    bool moved = false;
    std::erase_if(work_.busy,
                  [&](UcxLink* link) { return !link->Pump(moved); });
    return moved;
  }

  void SendAllDeferred() {
    for (UcxLink* link : work_.busy) link->outbox().SendDeferred();
  }

  // When UCX closes its last endpoint on tcp it opens a socket for a moment,
  // and aborts if it cannot. So some descriptors are kept, to be given up just
  // before.
  void FillReserve() {
    constexpr size_t kReservedDescriptors = 2;
    while (reserve_.size() < kReservedDescriptors) {
      absl::StatusOr<Descriptor> spare =
          Descriptor::FromCall(eventfd(0, EFD_CLOEXEC), "keep a descriptor");
      if (!spare.ok()) return;
      reserve_.push_back(*std::move(spare));
    }
  }

  void ReapFailed() {
    // A peer's last packets may be waiting behind the news of its end.
    Progress(kMostRoundsToDrain);
    inbox_.Report(*this);
    if (CountUcxShortages().all != shortages_.all) HandleShortage();
    for (UcxLink* link : std::exchange(work_.failed, {})) {
      if (link->was_opened() && link->MayLackResources()) {
        // The log misses a shortage if UCX_LOG_LEVEL hides errors. UCX may have
        // closed a descriptor since, so one spare proves nothing.
        absl::Status spare = CheckSpareDescriptors(2, "connect over UCX");
        if (absl::IsResourceExhausted(spare)) {
          link->BlameShortage(std::move(spare));
        }
      }
      inbox_.Mute(link->peer());
      reserve_.clear();
      link->Close();
      FillReserve();
      absl::Status cause = link->cause();
      if (!link->has_been_heard() && !absl::IsResourceExhausted(cause)) {
        cause = {cause.code(), absl::StrCat(cause.message(),
                                            lifelines_->Advise(link->peer()))};
      }
      lifelines_->Close(link->peer());
      events_->OnLost(link->peer(), link->departure(), cause);
    }
  }

  void OnFirstContact(int peer) override {
    UcxLink& link = LinkTo(peer);
    link.NoteFirstPacket();
    lifelines_->Confirm(peer);
    // The packet shows that the host is there, and the next may bring a key.
    Open(link);
  }
  void OnWritten(int peer, uint64_t token) override {
    events_->OnWritten(peer, token);
  }
  void OnFrame(int peer, std::string_view frame) override {
    events_->OnFrame(peer, frame);
  }
  void OnFin(int peer, Fin fin) override { LinkTo(peer).NoteFin(fin); }
  void OnViolation(int peer, std::string_view violation) override {
    Disconnect(peer, absl::DataLossError(violation));
  }

  std::unique_ptr<UcxContext> context_;
  std::unique_ptr<Lifelines> lifelines_;
  PacketHead head_;
  Pool pool_;
  Inbox inbox_;
  std::unique_ptr<UcxWorker> worker_;
  std::vector<std::string> addresses_;
  std::vector<Descriptor> reserve_;
  UcxLink::WorkLists work_;
  absl::flat_hash_map<int, std::unique_ptr<UcxLink>> links_;
  CarrierEvents* events_ = nullptr;
  size_t put_registrations_ = 0;
  Nanos sleep_bound_ = kShortestSleep;
  bool has_silent_lanes_ = false;
  bool leaving_ = false;
  UcxShortages shortages_ = CountUcxShortages();  // These have been handled.
  absl::Status health_;
};

absl::StatusOr<std::unique_ptr<UcxCarrier>> StartCarrier(
    const UcxOptions& options, int rank, int job_size, uint64_t job_secret) {
  PCOMM_ASSIGN_OR_RETURN(std::unique_ptr<UcxContext> context,
                         UcxContext::Create(options));
  auto carrier = std::make_unique<UcxCarrierImpl>(std::move(context), rank,
                                                  job_size, job_secret);
  PCOMM_RETURN_IF_ERROR(
      carrier->Start({rank, job_size, job_secret, options.one_host,
                      options.host_timeout, UsersTcpPorts()}));
  return carrier;
}

}  // namespace

absl::StatusOr<std::unique_ptr<UcxCarrier>> UcxCarrier::Create(
    const UcxOptions& options, int rank, int job_size, uint64_t job_secret) {
  PCOMM_RETURN_IF_ERROR(
      CheckSpareDescriptors(kDescriptorsToStart, "start UCX"));
  const uint32_t shortages = CountUcxShortages().all;
  auto carrier = StartCarrier(options, rank, job_size, job_secret);
  // Even if UCX has started, it may have left out a device.
  if (CountUcxShortages().all != shortages) return LastUcxShortage("start UCX");
  return carrier;
}

}  // namespace pcomm::internal
