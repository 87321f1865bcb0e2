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
constexpr Nanos kShortestNap = microseconds(50);
constexpr Nanos kLongestNap = milliseconds(40);

struct UcxCard {
  std::string_view settings;
  std::string_view address;
  std::string_view lifeline;  // Empty if its rank ties none.
  static auto Fields(auto& s) {
    return std::tie(s.settings, s.address, s.lifeline);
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

  std::string Introduction() const override {
    return ToWire(UcxCard{UcxContext::SharedSettings(), worker_->address(),
                          lifelines_ ? lifelines_->Introduction() : ""});
  }

  absl::Status Meet(std::vector<std::string> introductions) override {
    const std::string settings = UcxContext::SharedSettings();
    for (const std::string& introduction : introductions) {
      const std::optional<UcxCard> card = FromWire<UcxCard>(introduction);
      if (!card) return absl::DataLossError("a UCX address is malformed");
      if (card->settings != settings) {
        return absl::InvalidArgumentError(absl::StrCat(
            "all ranks need the same UCX segment sizes, but rank ", head_.rank,
            " has ", settings, " and rank ",
            &introduction - introductions.data(), " has ", card->settings));
      }
    }
    cards_ = std::move(introductions);
    return absl::OkStatus();
  }

  bool shares_memory() const override { return false; }
  std::string_view NameOfLink(int peer) override {
    return UsesPuts(LinkTo(peer)) ? "ucx-put" : "ucx-chunked";
  }
  void Connect(int peer) override { LinkTo(peer); }
  void Disconnect(int peer, absl::Status cause) override {
    inbox_.Mute(peer);
    LinkTo(peer).Doom(std::move(cause));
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
    return Registered{std::make_unique<PutRegistration>(put_exposures_),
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
          LinkTo(peer).Doom(std::move(cause));
        });
      }
    }
    bool changed = Progress(poll == Poll::kFull ? kMostRoundsPerPoll : 1);
    changed |= inbox_.has_news();
    inbox_.Report(*this);
    if (!attention_.busy.empty()) changed |= PumpBusyLinks();
    while (!attention_.doomed.empty()) {
      BuryDoomed();
      changed = true;
    }
    if (changed) nap_ = kShortestNap;
    return changed;
  }

  SleepPlan PrepareToSleep() override {
    SendAllDeferred();
    SleepPlan plan = {worker_->descriptor(),
                      lifelines_ ? lifelines_->descriptor() : -1};
    if (PumpBusyLinks() || inbox_.has_news() || !attention_.doomed.empty() ||
        !worker_->Arm()) {
      plan.longest = Nanos::zero();
    } else if (put_exposures_ > 0 || !attention_.busy.empty()) {
      plan.longest = std::exchange(nap_, std::min(2 * nap_, kLongestNap));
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
        link->outbox().Bid(Farewell::kDropped);
      }
    }
    for (const auto& [peer, link] : links_) link->endpoint().Close();
    for (int round = 0; round < kMostRoundsToDrain && !attention_.busy.empty();
         ++round) {
      worker_->Progress();
      PumpBusyLinks();
    }
    attention_ = {};
    links_.clear();
    worker_.reset();
    lifelines_.reset();
  }

 private:
  UcxLink& LinkTo(int peer) {
    std::unique_ptr<UcxLink>& link = links_[peer];
    if (link == nullptr) {
      link = std::make_unique<UcxLink>(peer, *context_, *worker_, Reach(peer),
                                       head_, attention_);
      if (leaving_) link->SayGoodbye();
    }
    return *link;
  }

  // Meet has checked it.
  UcxCard CardOf(int peer) const {
    return FromWire<UcxCard>(cards_[peer]).value_or(UcxCard());
  }

  // Returns the address of the peer's worker.
  absl::StatusOr<std::string_view> Reach(int peer) {
    const UcxCard card = CardOf(peer);
    if (lifelines_ != nullptr && !card.lifeline.empty()) {
      PCOMM_RETURN_IF_ERROR(lifelines_->Tie(peer, card.lifeline));
    }
    return card.address;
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
    std::erase_if(attention_.busy,
                  [&](UcxLink* link) { return !link->Pump(moved); });
    return moved;
  }

  void SendAllDeferred() {
    for (UcxLink* link : attention_.busy) link->outbox().SendDeferred();
  }

  void BuryDoomed() {
    // A peer's last packets may be waiting behind the news of its end.
    Progress(kMostRoundsToDrain);
    inbox_.Report(*this);
    for (UcxLink* link : std::exchange(attention_.doomed, {})) {
      inbox_.Mute(link->peer());
      link->endpoint().Close();
      absl::Status cause = link->cause();
      if (lifelines_ != nullptr) {
        lifelines_->Cut(link->peer());
        if (link->departure() == Departure::kUnknown) {
          cause = {cause.code(),
                   absl::StrCat(cause.message(),
                                lifelines_->WarnOfSharedAddresses(
                                    CardOf(link->peer()).lifeline))};
        }
      }
      events_->OnLost(link->peer(), link->departure(), cause);
    }
  }

  void OnFirstContact(int peer) override { LinkTo(peer).NoteSignOfLife(); }
  void OnWritten(int peer, uint64_t token) override {
    events_->OnWritten(peer, token);
  }
  void OnFrame(int peer, std::string_view frame) override {
    events_->OnFrame(peer, frame);
  }
  void OnFarewell(int peer, Farewell farewell) override {
    LinkTo(peer).NoteFarewell(farewell);
  }
  void OnOffence(int peer, std::string_view offence) override {
    Disconnect(peer, absl::DataLossError(offence));
  }

  std::unique_ptr<UcxContext> context_;
  Transport transport_;
  std::unique_ptr<Lifelines> lifelines_;  // Null if no host is watched.
  PacketHead head_;
  Pool pool_;
  Inbox inbox_;
  std::unique_ptr<UcxWorker> worker_;
  std::vector<std::string> cards_;
  UcxLink::Attention attention_;
  absl::flat_hash_map<int, std::unique_ptr<UcxLink>> links_;
  CarrierEvents* events_ = nullptr;
  size_t put_exposures_ = 0;
  Nanos nap_ = kShortestNap;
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
