// A fake rank is a peer table and a group table on a carrier that moves frames
// only when a test says so. With it, the two state machines run without an
// engine.

#ifndef PCOMM_PEER_FAKE_RANK_H_
#define PCOMM_PEER_FAKE_RANK_H_

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/wire.h"
#include "pcomm/boot/linux_platform.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/memory/pool.h"
#include "pcomm/peer/group_frames.h"
#include "pcomm/peer/group_kind.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/telemetry/telemetry.h"

namespace pcomm::internal {

class FakeCarrier final : public Carrier {
 public:
  struct Frame {
    int peer;
    std::string bytes;
  };
  std::deque<Frame> sent;
  std::vector<std::function<void(CarrierEvents&)>> news;

  bool shares_memory() const override { return false; }
  std::string_view NameOfLink(int /*peer*/) override { return "fake"; }
  void Connect(int /*peer*/) override {}
  void Disconnect(int peer, absl::Status cause) override {
    news.emplace_back([=](CarrierEvents& events) {
      events.OnLost(peer, Departure::kFailed, cause);
    });
  }
  void SendFrame(int peer, std::string_view frame,
                 Urgency /*urgency*/) override {
    sent.push_back({peer, std::string(frame)});
  }
  bool NeedsPoll() const override { return !news.empty(); }
  bool Advance(Poll /*poll*/, CarrierEvents& events) override {
    const auto due = std::exchange(news, {});
    for (const auto& report : due) report(events);
    return !due.empty();
  }

  void Stop() override {}

  // Neither table moves memory or waits.
  uint64_t Flush(int /*peer*/, Safety /*safe*/) override { std::abort(); }
  bool IsFlushed(int /*peer*/, uint64_t /*mark*/) override { std::abort(); }
  Pool& pool() override { std::abort(); }
  absl::StatusOr<Registered> Register(int /*peer*/, const Slice& /*slice*/,
                                      uint64_t /*token*/) override {
    std::abort();
  }
  absl::StatusOr<std::unique_ptr<RemoteMemory>> Attach(
      int /*peer*/, std::string_view /*key*/, size_t /*size*/) override {
    std::abort();
  }
  SleepPlan PrepareToSleep() override { std::abort(); }
  void SayGoodbye() override { std::abort(); }
  bool GoodbyesAreFlushed() override { std::abort(); }
};

class FakeRank final : private PeerEvents, public GroupTable::Actions {
 public:
  FakeRank(int rank, int size)
      : peers(rank, NewCarriers(), std::vector<uint8_t>(size),
              /*asymmetric_fences=*/false, telemetry_, *this),
        groups(peers, *this),
        world(groups.World()) {}

  FakeCarrier& carrier() {
    return static_cast<FakeCarrier&>(peers.CarrierTo(0));
  }

  GroupRef NewChild(GroupRecord& parent, GroupKind kind = GroupKind::kUser) {
    return groups.MakeChild(parent, parent.shared_members(), "", kind);
  }

  // Has the carrier report a frame, or the end of a link, at once.
  void Hear(int peer, const std::string& frame) {
    carrier().news.emplace_back(
        [=](CarrierEvents& events) { events.OnFrame(peer, frame); });
    peers.Advance(Poll::kFull);
  }
  void Lose(int peer,
            const absl::Status& cause = absl::UnavailableError("it died")) {
    carrier().Disconnect(peer, cause);
    peers.Advance(Poll::kFull);
  }

 private:
  static std::vector<std::unique_ptr<Carrier>> NewCarriers() {
    std::vector<std::unique_ptr<Carrier>> carriers;
    carriers.push_back(std::make_unique<FakeCarrier>());
    return carriers;
  }

  void OnFrame(int peer, Protocol /*protocol*/,
               std::string_view bytes) override {
    if (const auto frame = FromWire<GroupFrame>(bytes)) groups.On(peer, *frame);
  }
  void OnWritten(int /*peer*/, uint64_t /*token*/) override {}
  void OnLost(int peer) override {
    lost.push_back(peer);
    groups.OnLost(peer);
  }
  void OnEvicted(const absl::Status& cause) override { eviction = cause; }

  void SendDropped(int peer, uint64_t group) override {
    peers.Send(peer, Protocol::kGroup, GroupFrame(GroupDroppedFrame{group}));
  }
  void OnDropped(const GroupRecord& /*group*/) override {}
  void OnForgotten(uint64_t /*group*/) override {}
  void OnMemberDropped(const GroupRecord& /*group*/, int /*peer*/) override {}
  void OnRevoked(const GroupRecord& /*group*/) override {}

  std::unique_ptr<Platform> platform_ = NewLinuxPlatform({}).value();
  Telemetry telemetry_ = Telemetry(*platform_, nullptr);

 public:
  PeerTable peers;
  GroupTable groups;
  GroupRef world;
  std::vector<int> lost;
  absl::Status eviction;
};

// Delivers the frames that the ranks have sent, and their answers, until none
// is left.
inline void DeliverAll(std::span<FakeRank> ranks) {
  for (bool busy = true; std::exchange(busy, false);) {
    for (FakeRank& sender : ranks) {
      for (const auto& [peer, bytes] :
           std::exchange(sender.carrier().sent, {})) {
        ranks[peer].Hear(sender.peers.rank(), bytes);
        busy = true;
      }
    }
  }
}

}  // namespace pcomm::internal

#endif  // PCOMM_PEER_FAKE_RANK_H_
