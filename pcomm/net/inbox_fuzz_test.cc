// No packet writes where its sender may not, and each sender's news starts with
// its first contact and stops at its end.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "pcomm/base/wire.h"
#include "pcomm/net/inbox.h"
#include "pcomm/net/packet.h"
#include "testing/fuzz/input.h"

namespace pcomm::internal {
namespace {

constexpr int kRanks = 3;
constexpr uint64_t kSecret = 1;

class Checker final : public Inbox::Listener {
 public:
  void End(int peer) { stages_.at(peer) = kEnded; }

  void OnFirstContact(int peer) override { Move(peer, kUnknown, kTalking); }
  void OnWritten(int peer, uint64_t token) override {
    CHECK_EQ(token, static_cast<uint64_t>(peer));
    Move(peer, kTalking, kTalking);
  }
  void OnFrame(int peer, std::string_view) override {
    Move(peer, kTalking, kTalking);
  }
  void OnFin(int peer, Fin) override { Move(peer, kTalking, kEnded); }
  void OnViolation(int peer, std::string_view) override {
    Move(peer, kTalking, kEnded);
  }

 private:
  enum Stage { kUnknown, kTalking, kEnded };

  void Move(int peer, Stage from, Stage to) {
    CHECK_EQ(stages_.at(peer), from);
    stages_.at(peer) = to;
  }

  std::array<Stage, kRanks> stages_ = {};
};

// Small, or just below 2^64, where sums wrap around.
uint64_t NearZero(FuzzInput& input) {
  return static_cast<uint64_t>(int64_t{input.Any<int8_t>()});
}

std::string Header(FuzzInput& input, int rank) {
  const PacketHead head = {
      kSecret,
      rank,
      NearZero(input),
      static_cast<Fin>(NearZero(input)),
      {NearZero(input), NearZero(input), NearZero(input), NearZero(input)}};
  std::string header = ToWire(head) + input.Text(32);
  if (input.Coin()) {
    header.resize(input.Between<size_t>(0, header.size()));
  }
  return header;
}

void Fuzz(FuzzInput input) {
  Inbox inbox(kSecret, kRanks);
  Checker checker;
  // Allocated apart, so that AddressSanitizer guards each.
  std::vector<std::vector<std::byte>> memories(kRanks,
                                               std::vector<std::byte>(60));
  std::array<uint64_t, kRanks> registrations = {};
  for (int rank = 0; rank < kRanks; ++rank) {
    registrations[rank] = inbox.Register(rank, memories[rank], rank);
  }
  while (input.size() > 0) {
    const int rank = input.Between(-1, kRanks);
    const int action = rank < 0 || rank == kRanks ? 0 : input.Between(0, 7);
    if (action == 7) {
      inbox.Mute(rank);
      checker.End(rank);
    } else if (action == 6) {
      inbox.Withdraw(registrations[rank]);
      memories[rank] = std::vector<std::byte>();
    } else if (action == 5) {
      inbox.Report(checker);
    } else {
      const std::vector before(memories.begin(), memories.end());
      const std::string header = Header(input, rank);
      const std::string data = input.Text(80);
      inbox.Take(header, std::as_bytes(std::span(data)));
      for (int other = 0; other < kRanks; ++other) {
        CHECK(other == rank || memories[other] == before[other]);
      }
    }
  }
  inbox.Report(checker);
}

}  // namespace
}  // namespace pcomm::internal

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  pcomm::internal::Fuzz({data, size});
  return 0;
}
