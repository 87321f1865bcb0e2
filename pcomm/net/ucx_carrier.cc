#include "pcomm/net/ucx_carrier.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"
#include "pcomm/net/inbox.h"
#include "pcomm/net/lifelines.h"
#include "pcomm/net/ucx_context.h"
#include "pcomm/net/ucx_link.h"
#include "pcomm/net/ucx_segment.h"
#include "pcomm/net/ucx_worker.h"

namespace pcomm::internal {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr int kMostRoundsPerPoll = 64;
constexpr int kMostRoundsToDrain = 1 << 16;
// A put wakes nobody, and its hint may overtake it. So while puts can come, or
// operations are queued, a sleep is bounded; the bound doubles while all is
// quiet.
constexpr Nanos kShortestSleep = microseconds(50);
constexpr Nanos kLongestSleep = milliseconds(40);

struct WorkerAddress {
  std::string_view settings;
  std::string_view ucx;
  std::string_view lifeline;  // Empty if its rank ties none.
  static auto Fields(auto& s) {
    return std::tie(s.settings, s.ucx, s.lifeline);
  }
};

class ChunkedRegistration final : public Registration {
 public:
  ChunkedRegistration(Inbox& inbox, uint64_t id) : inbox_(inbox), id_(id) {}
  ~ChunkedRegistration() override { inbox_.Withdraw(id_); }
  bool mediated() const override { return true; }

 private:
  Inbox& inbox_;
  uint64_t id_;
};

class PutRegistration final : public Registration {
 public:
  explicit PutRegistration(size_t& count) : count_(count) { ++count_; }
  ~PutRegistration() override { --count_; }
  bool mediated() const override { return false; }

 private:
  size_t& count_;
};

Pool NewPool(const UcxContext& context) {
  const bool pinned = UcxSegment::ArePinned(context);
  const Pool::SegmentFactory factory = [&context, pinned](size_t size) {
    return UcxSegment::Allocate(context, size, pinned);
  };
  return Pool(factory, /*dedicated=*/pinned ? factory : nullptr);
}

class UcxCarrierImpl final : public UcxCarrier, private Inbox::Listener {
 public:
  UcxCarrierImpl(std::unique_ptr<UcxContext> context,
                 std::unique_ptr<Lifelines> lifelines,
                 const UcxOptions& options, int rank, int job_size,
                 uint64_t job_secret)
      : context_(std::move(context)),
        transport_(options.transport),
        lifelines_(std::move(lifelines)),
        head_{.job_secret = job_secret, .rank = rank},
        pool_(NewPool(*context_)),
        inbox_(job_secret, job_size) {}

  ~UcxCarrierImpl() override { Stop(); }

  absl::Status Start() {
    PCOMM_ASSIGN_OR_RETURN(worker_, UcxWorker::Create(*context_, inbox_));
    return absl::OkStatus();
  }

  std::string Address() const override {
    return ToWire(WorkerAddress{UcxContext::SharedSettings(),
                                worker_->address(),
                                lifelines_ ? lifelines_->Address() : ""});
  }

  absl::Status Meet(std::vector<std::string> addresses) override {
    const std::string settings = UcxContext::SharedSettings();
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
    return UsesPuts(LinkTo(peer)) ? "ucx-put" : "ucx-chunked";
  }
  void Connect(int peer) override { LinkTo(peer); }
  void Disconnect(int peer, absl::Status cause) override {
    inbox_.Mute(peer);
    LinkTo(peer).MarkFailed(std::move(cause));
  }
  void Post(int peer, std::string_view frame, Urgency urgency) override {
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

  absl::StatusOr<Registered> Expose(int peer, const Slice& slice,
                                    uint64_t token) override {
    if (!UsesPuts(LinkTo(peer))) {
      const uint64_t id = inbox_.Expose(peer, slice.bytes(), token);
      return Registered{std::make_unique<ChunkedRegistration>(inbox_, id),
                        ChunkedKey(id)};
    }
    PCOMM_ASSIGN_OR_RETURN(std::string key, PutKey(slice));
    return Registered{std::make_unique<PutRegistration>(put_registrations_),
                      std::move(key)};
  }

  absl::StatusOr<std::unique_ptr<RemoteMemory>> Attach(int peer,
                                                       std::string_view key,
                                                       size_t size) override {
    return LinkTo(peer).Attach(key, size);
  }

  bool NeedsPoll() const override { return true; }

  bool Advance(Poll poll, CarrierEvents& events) override {
    events_ = &events;
    if (poll == Poll::kFull) {
      SendAllDeferred();
      if (lifelines_ != nullptr) {
        lifelines_->Poll([this](int peer, absl::Status cause) {
          LinkTo(peer).MarkFailed(std::move(cause));
        });
      }
    }
    bool changed = Progress(poll == Poll::kFull ? kMostRoundsPerPoll : 1);
    changed |= inbox_.has_news();
    inbox_.Report(*this);
    if (!work_.busy.empty()) changed |= PumpBusyLinks();
    while (!work_.failed.empty()) {
      ReapFailed();
      changed = true;
    }
    if (changed) sleep_bound_ = kShortestSleep;
    return changed;
  }

  SleepPlan PrepareToSleep() override {
    SendAllDeferred();
    SleepPlan plan = {worker_->descriptor(),
                      lifelines_ ? lifelines_->descriptor() : -1};
    if (PumpBusyLinks() || inbox_.has_news() || !work_.failed.empty() ||
        !worker_->Arm()) {
      plan.longest = Nanos::zero();
    } else if (put_registrations_ > 0 || !work_.busy.empty()) {
      plan.longest = std::exchange(sleep_bound_,
                                   std::min(2 * sleep_bound_, kLongestSleep));
    }
    return plan;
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
    for (const auto& [peer, link] : links_) link->endpoint().Close();
    for (int round = 0; round < kMostRoundsToDrain && !work_.busy.empty();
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
  UcxLink& LinkTo(int peer) {
    std::unique_ptr<UcxLink>& link = links_[peer];
    if (link == nullptr) {
      link = std::make_unique<UcxLink>(peer, *context_, *worker_, Reach(peer),
                                       head_, work_);
      if (leaving_) link->SayGoodbye();
    }
    return *link;
  }

  // Meet has checked it.
  WorkerAddress AddressOf(int peer) const {
    return FromWire<WorkerAddress>(addresses_[peer]).value_or(WorkerAddress());
  }

  // Returns the address of the peer's worker.
  absl::StatusOr<std::string_view> Reach(int peer) {
    const WorkerAddress address = AddressOf(peer);
    if (lifelines_ != nullptr && !address.lifeline.empty()) {
      PCOMM_RETURN_IF_ERROR(lifelines_->Tie(peer, address.lifeline));
    }
    return address.ucx;
  }

  bool UsesPuts(const UcxLink& link) const {
    return transport_ == Transport::kUcxPut ||
           (transport_ != Transport::kUcxChunked && link.one_sided());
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

  void ReapFailed() {
    // A peer's last packets may be waiting behind the news of its end.
    Progress(kMostRoundsToDrain);
    inbox_.Report(*this);
    for (UcxLink* link : std::exchange(work_.failed, {})) {
      inbox_.Mute(link->peer());
      link->endpoint().Close();
      absl::Status cause = link->cause();
      if (lifelines_ != nullptr) {
        lifelines_->Cut(link->peer());
        if (link->departure() == Departure::kUnknown) {
          cause = {cause.code(),
                   absl::StrCat(cause.message(),
                                lifelines_->WarnOfSharedAddresses(
                                    AddressOf(link->peer()).lifeline))};
        }
      }
      events_->OnLost(link->peer(), link->departure(), cause);
    }
  }

  void OnFirstContact(int peer) override { LinkTo(peer).NoteFirstPacket(); }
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
  Transport transport_;
  std::unique_ptr<Lifelines> lifelines_;  // Null if no host is watched.
  PacketHead head_;
  Pool pool_;
  Inbox inbox_;
  std::unique_ptr<UcxWorker> worker_;
  std::vector<std::string> addresses_;
  UcxLink::WorkLists work_;
  absl::flat_hash_map<int, std::unique_ptr<UcxLink>> links_;
  CarrierEvents* events_ = nullptr;
  size_t put_registrations_ = 0;
  Nanos sleep_bound_ = kShortestSleep;
  bool leaving_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<UcxCarrier>> UcxCarrier::Create(
    const UcxOptions& options, int rank, int job_size, uint64_t job_secret) {
  PCOMM_ASSIGN_OR_RETURN(std::unique_ptr<UcxContext> context,
                         UcxContext::Create(options));
  std::unique_ptr<Lifelines> lifelines;
  if (options.host_timeout != absl::InfiniteDuration()) {
    PCOMM_ASSIGN_OR_RETURN(
        lifelines, Lifelines::Create({rank, job_size, job_secret,
                                      options.one_host, options.host_timeout}));
  }
  auto carrier =
      std::make_unique<UcxCarrierImpl>(std::move(context), std::move(lifelines),
                                       options, rank, job_size, job_secret);
  PCOMM_RETURN_IF_ERROR(carrier->Start());
  return carrier;
}

}  // namespace pcomm::internal
