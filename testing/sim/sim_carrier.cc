#include "testing/sim/sim_carrier.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/btree_map.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"
#include "testing/sim/sim_memory.h"

namespace pcomm::internal {

class SimCarrier final : public Carrier {
 public:
  SimCarrier(std::shared_ptr<Fabric> fabric, int rank, Platform& platform)
      : fabric_(std::move(fabric)), rank_(rank), platform_(platform) {
    fabric_->carriers[rank_] = this;
  }
  ~SimCarrier() override { Stop(); }

  bool shares_memory() const override {
    return fabric_->medium == Medium::kSharedMemory;
  }
  std::string_view NameOfLink(int /*peer*/) override {
    if (shares_memory()) return "shm";
    return fabric_->medium == Medium::kPuts ? "ucx-put" : "ucx-chunked";
  }

  void Connect(int peer) override { LinkTo(peer); }
  void Disconnect(int peer, absl::Status cause) override {
    Link& link = LinkTo(peer);
    if (link.lost) return;
    Lose(peer, Departure::kFailed, cause);
    link.muted = true;
    Sever(peer, link);
  }

  void SendFrame(int peer, std::string_view frame, Urgency urgency) override {
    Link& link = LinkTo(peer);
    ++fabric_->tallies->frames[rank_];
    link.deferred.emplace_back(frame);
    if (urgency == Urgency::kAfterWrites) link.frames = Latest(link);
    if (urgency != Urgency::kDeferred || shares_memory()) SendDeferred(peer);
  }
  size_t CountDeferred(int peer) override {
    return LinkTo(peer).deferred.size();
  }
  void SendDeferred(int peer) override {
    Link& link = LinkTo(peer);
    for (std::string& frame : std::exchange(link.deferred, {})) {
      Transmit(peer, InTurn(link),
               [from = rank_, frame = std::move(frame)](SimCarrier& to) {
                 to.Tell(from, [from, frame](CarrierEvents& events) {
                   events.OnFrame(from, frame);
                 });
               });
    }
  }

  uint64_t Flush(int peer, Safety /*safe*/) override {
    SendDeferred(peer);
    const Nanos arrival = Latest(LinkTo(peer));
    fabric_->scheduler->At(arrival, [fabric = fabric_.get(), rank = rank_] {
      if (SimCarrier* const self = fabric->carriers[rank]) self->Stir();
    });
    return arrival.count();
  }
  bool IsFlushed(int peer, uint64_t mark) override {
    return fabric_->scheduler->now() >= Nanos(mark) &&
           (Nanos(mark) < PartedSince(peer) || LinkTo(peer).lost);
  }

  Pool& pool() override { return pool_; }
  absl::StatusOr<std::shared_ptr<Block>> Allocate(size_t size) override {
    PCOMM_RETURN_IF_ERROR(fabric_->faults->CheckMemory(rank_, "allocate"));
    return pool_.Allocate(size);
  }
  absl::StatusOr<std::shared_ptr<Block>> Adopt(
      std::span<std::byte> bytes, const std::shared_ptr<void>& owner) override {
    if (shares_memory()) return nullptr;
    PCOMM_RETURN_IF_ERROR(fabric_->faults->CheckMemory(rank_, "register"));
    return pool_.Wrap(std::make_unique<SimSegment>(bytes, owner));
  }

  absl::StatusOr<Registered> Register(int peer, const Slice& slice,
                                      uint64_t token) override {
    PCOMM_RETURN_IF_ERROR(fabric_->faults->CheckMemory(rank_, "expose"));
    auto target = std::make_shared<SimTarget>(SimTarget::Of(slice, token));
    target->PinIfBorrowed();
    const uint64_t id = ++last_exposure_;
    if (SimCarrier* const other = fabric_->carriers[peer]) {
      // A descriptor that was passed keeps its memory alive.
      other->LinkTo(rank_).targets[id] = {
          target, shares_memory() ? target->owner.lock() : nullptr};
    }
    return Registered{std::make_unique<SimRegistration>(
                          target, fabric_->medium == Medium::kChunks),
                      ToWire(id)};
  }

  absl::StatusOr<std::unique_ptr<RemoteMemory>> Attach(int peer,
                                                       std::string_view key,
                                                       size_t size) override {
    PCOMM_RETURN_IF_ERROR(fabric_->faults->CheckMemory(rank_, "attach"));
    auto& targets = LinkTo(peer).targets;
    const auto found = targets.find(FromWire<uint64_t>(key).value_or(0));
    if (found == targets.end() || found->second.target->bytes.size() < size) {
      return absl::DataLossError("its key names no such memory");
    }
    return std::make_unique<SimRemoteMemory>(*this, peer, found->second);
  }

  bool CanGet(int /*peer*/) override {
    return fabric_->medium == Medium::kPuts;
  }

  Lease StartLease(const std::byte* bytes) override {
    if (!fabric_->has_leases || !leases().Open(++last_ticket_)) return {};
    return {std::bit_cast<uintptr_t>(bytes), last_ticket_};
  }
  LeaseState EndLease(const Lease& lease) override {
    return leases().End(lease.ticket);
  }
  void ReadLeases(int peer, std::span<LeaseRead> reads) override {
    SimCarrier* const owner = fabric_->carriers[peer];
    if (owner == nullptr) return;
    owner->leases().Read(reads, [&] {
      for (const LeaseRead& read : reads) {
        if (!read.is_good) continue;
        std::copy_n(
            std::bit_cast<const std::byte*>(read.lease.address) + read.offset,
            read.into.size(), read.into.data());
      }
      return true;
    });
  }

  bool NeedsPoll() const override { return stirred_; }
  bool Advance(Poll poll, CarrierEvents& events) override {
    if (poll == Poll::kFull) SendAllDeferred();
    for (; !news_.empty(); news_.pop_front()) {
      const News& news = news_.front();
      if (news.is_loss || !LinkTo(news.peer).muted) news.report(events);
    }
    return std::exchange(stirred_, false);
  }
  SleepPlan PrepareToSleep() override {
    SendAllDeferred();
    return {.longest = stirred_ ? Nanos::zero() : kForever};
  }

  void SayGoodbye() override {
    departure_ = Departure::kLeft;
    for (const auto& [peer, link] : links_) {
      goodbye_mark_ = std::max(goodbye_mark_, Flush(peer, Safety::kDelivered));
    }
  }
  bool GoodbyesAreFlushed() override { return IsFlushed(rank_, goodbye_mark_); }

  void Stop() override {
    if (fabric_->carriers[rank_] != this) return;
    for (auto& [peer, link] : links_) {
      if (!link.lost) Sever(peer, link);
    }
    fabric_->carriers[rank_] = nullptr;
  }

  // Each link in its own time.
  void NoticePartitions() {
    for (const auto& [peer, link] : links_) {
      if (PartedSince(peer) + fabric_->faults->host_timeout() <=
          fabric_->scheduler->now()) {
        GiveUpAt(fabric_->scheduler->now() + Delay(), peer);
      }
    }
  }

 private:
  struct KnownTarget {
    std::shared_ptr<SimTarget> target;
    std::shared_ptr<void> share;
  };
  struct Link {
    // When the last frame, the last Put and the last write of any kind arrive.
    Nanos frames = Nanos::zero();
    Nanos puts = Nanos::zero();
    Nanos writes = Nanos::zero();
    // What would arrive later is lost, because the sender has ended the link.
    std::shared_ptr<Nanos> cut = std::make_shared<Nanos>(kForever);
    std::vector<std::string> deferred;
    absl::btree_map<uint64_t, KnownTarget> targets;
    bool lost = false;
    bool muted = false;
  };
  struct News {
    int peer;
    bool is_loss;
    std::function<void(CarrierEvents&)> report;
  };

  class SimRegistration final : public Registration {
   public:
    SimRegistration(std::shared_ptr<SimTarget> target, bool mediated)
        : target_(std::move(target)), mediated_(mediated) {}
    ~SimRegistration() override {
      target_->withdrawn = mediated_;
      target_->pinned.reset();
    }
    bool mediated() const override { return mediated_; }

   private:
    std::shared_ptr<SimTarget> target_;
    bool mediated_;
  };

  class SimRemoteMemory final : public RemoteMemory {
   public:
    SimRemoteMemory(SimCarrier& carrier, int peer, KnownTarget known)
        : carrier_(carrier), peer_(peer), known_(std::move(known)) {}

    std::byte* mapped() const override {
      return carrier_.shares_memory() ? known_.target->bytes.data() : nullptr;
    }
    void Write(const std::shared_ptr<Block>& source,
               const Publication& change) override {
      const Nanos filled =
          Copy({source, change.offset, change.size}, change.offset);
      carrier_.Land(
          peer_, known_.target, std::max(filled, carrier_.LinkTo(peer_).puts),
          [from = carrier_.rank_, change](SimCarrier& to,
                                          const SimTarget& target) {
            SharedWord(&target.bytes[change.flag_offset]).store(change.flag);
            to.NoteWrite(from, target.token);
          });
    }
    void Put(const Slice& source, size_t offset) override {
      Nanos& puts = carrier_.LinkTo(peer_).puts;
      puts = std::max(puts, Copy(source, offset));
    }

    uint64_t Get(const Slice& target, size_t offset) override {
      Nanos& writes = carrier_.LinkTo(peer_).writes;
      const Nanos due = carrier_.fabric_->scheduler->now() + carrier_.Delay() +
                        carrier_.Delay();
      carrier_.fabric_->scheduler->At(
          due, [wanted = std::weak_ptr(wanted_), from = known_.target,
                into = target.bytes(), offset] {
            if (wanted.expired() || from->owner.expired()) return;
            std::ranges::copy(from->bytes.subspan(offset, into.size()),
                              into.begin());
          });
      writes = std::max(writes, due + Nanos(1));
      return carrier_.Flush(peer_, Safety::kDelivered);
    }

    void StopGetting() override { wanted_.reset(); }

   private:
    // Returns when the bytes land. They are read only then, which shows a
    // source that is reused early.
    Nanos Copy(const Slice& source, size_t offset) {
      carrier_.fabric_->tallies->bytes_written[carrier_.rank_] += source.size;
      return carrier_.Land(
          peer_, known_.target, Nanos::zero(),
          [from = SimTarget::Of(source, 0), offset](SimCarrier&,
                                                    const SimTarget& target) {
            if (from.owner.expired()) return;
            std::ranges::copy(from.bytes, target.bytes.subspan(offset).begin());
          });
    }

    SimCarrier& carrier_;
    int peer_;
    KnownTarget known_;
    // Gets land while it lives.
    std::shared_ptr<char> wanted_ = std::make_shared<char>();
  };

  // Its memory is made on first use, as most ranks of a large job need none.
  LeaseTable leases() {
    lease_words_.resize(LeaseTable::kWords);
    return LeaseTable(std::as_writable_bytes(std::span(lease_words_)).data());
  }

  static Nanos Latest(const Link& link) {
    return std::max(link.frames, link.writes);
  }

  Link& LinkTo(int peer) {
    const auto [entry, is_new] = links_.try_emplace(peer);
    if (is_new && peer != rank_) {
      ++fabric_->tallies->connections[rank_];
      if (PartedSince(peer) != kForever) {
        GiveUpAt(fabric_->scheduler->now() + fabric_->faults->host_timeout(),
                 peer);
      } else if (SimCarrier* const other = fabric_->carriers[peer]) {
        other->LinkTo(rank_);
      } else {
        Lose(peer, Departure::kUnknown, absl::UnavailableError("it is gone"));
      }
    }
    return links_.at(peer);
  }

  Nanos PartedSince(int peer) const {
    return fabric_->faults->PartedSince(rank_, peer);
  }

  // When the next arrival in a link's ordered stream is due.
  Nanos InTurn(Link& link) {
    if (shares_memory()) return Nanos::zero();
    return link.frames =
               std::max(link.frames, fabric_->scheduler->now() + Delay());
  }

  // On shared memory it arrives at once, as a socket takes no time that a ring
  // could overtake it in.
  void Transmit(int peer, Nanos due, std::function<void(SimCarrier&)> arrive) {
    const Link& link = LinkTo(peer);
    if (link.lost || fabric_->carriers[peer] == nullptr) return;
    if (shares_memory()) return arrive(*fabric_->carriers[peer]);
    fabric_->scheduler->At(due, [fabric = fabric_.get(), from = rank_, peer,
                                 cut = link.cut, arrive = std::move(arrive)] {
      SimCarrier* const to = fabric->carriers[peer];
      if (to != nullptr && fabric->scheduler->now() <= *cut &&
          to->PartedSince(from) == kForever) {
        arrive(*to);
      }
    });
  }

  // Returns when it lands. Chunks keep their place among the frames. Puts
  // overtake each other and the frames, but do not land before `earliest`.
  Nanos Land(int peer, std::shared_ptr<SimTarget> target, Nanos earliest,
             std::function<void(SimCarrier&, const SimTarget&)> write) {
    Link& link = LinkTo(peer);
    const bool chunks = fabric_->medium == Medium::kChunks;
    if (chunks) SendDeferred(peer);
    const Nanos due =
        chunks ? InTurn(link)
               : std::max(earliest, fabric_->scheduler->now() + Delay());
    link.writes = std::max(link.writes, due);
    Transmit(
        peer, due,
        [target = std::move(target), write = std::move(write)](SimCarrier& to) {
          if (!target->withdrawn && !target->owner.expired()) {
            write(to, *target);
          }
        });
    return due;
  }

  Nanos Delay() {
    return fabric_->jitter ? fabric_->scheduler->Jittered(fabric_->latency)
                           : fabric_->latency;
  }

  // Drops what is still on its way, and has the peer learn of the end.
  void Sever(int peer, Link& link) {
    Scheduler& scheduler = *fabric_->scheduler;
    *link.cut = scheduler.now();
    scheduler.At(scheduler.now() + Delay(), [fabric = fabric_.get(), peer,
                                             from = rank_, how = departure_] {
      SimCarrier* const to = fabric->carriers[peer];
      if (to != nullptr && to->PartedSince(from) == kForever) {
        to->Lose(from, how, absl::UnavailableError("its process ended"));
      }
    });
  }

  void GiveUpAt(Nanos time, int peer) {
    fabric_->scheduler->At(time, [fabric = fabric_.get(), rank = rank_, peer] {
      if (SimCarrier* const self = fabric->carriers[rank]) {
        self->Lose(peer, Departure::kFailed,
                   absl::UnavailableError("its host does not answer"));
      }
    });
  }

  void Lose(int peer, Departure departure, const absl::Status& cause) {
    Link& link = links_[peer];
    if (std::exchange(link.lost, true)) return;
    // As a closed endpoint does, it reads no more of its writes' sources.
    *link.cut = fabric_->scheduler->now();
    news_.push_back({peer, true, [=](CarrierEvents& events) {
                       events.OnLost(peer, departure, cause);
                     }});
    Stir();
  }

  void NoteWrite(int peer, uint64_t token) {
    if (fabric_->medium == Medium::kPuts) return Stir();
    Tell(peer, [=](CarrierEvents& events) { events.OnWritten(peer, token); });
  }

  void Tell(int peer, std::function<void(CarrierEvents&)> report) {
    if (LinkTo(peer).lost) return;
    news_.push_back({peer, false, std::move(report)});
    Stir();
  }

  void Stir() {
    stirred_ = true;
    platform_.Unpark();
  }

  void SendAllDeferred() {
    for (const auto& [peer, link] : links_) {
      if (!link.deferred.empty()) SendDeferred(peer);
    }
  }

  std::shared_ptr<Fabric> fabric_;
  int rank_;
  Platform& platform_;
  Pool pool_{SimSegment::Allocate};
  std::map<int, Link> links_;
  std::deque<News> news_;
  uint64_t last_exposure_ = 0;
  std::vector<uint64_t> lease_words_;
  uint64_t last_ticket_ = 0;
  uint64_t goodbye_mark_ = 0;
  Departure departure_ = Departure::kFailed;
  bool stirred_ = false;
};

std::unique_ptr<Carrier> NewSimCarrier(std::shared_ptr<Fabric> fabric, int rank,
                                       Platform& platform) {
  return std::make_unique<SimCarrier>(std::move(fabric), rank, platform);
}

void NoticePartitions(Fabric& fabric) {
  for (SimCarrier* const carrier : fabric.carriers) {
    if (carrier != nullptr) carrier->NoticePartitions();
  }
}

}  // namespace pcomm::internal
