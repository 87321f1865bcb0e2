#include <string_view>
#include <utility>
#include <vector>

#include "pcomm/pcomm.h"
#include "tools/benchmarks/contest.h"
#include "tools/benchmarks/floors.h"
#include "tools/benchmarks/mpi_pairs.h"
#include "tools/benchmarks/rows.h"
#include "tools/benchmarks/work.h"

namespace pcomm::race {
namespace {

constexpr int kStreamDepth = 1024;

// A channel each way.
struct Duplex {
  Duplex(Group& world, const ChannelOptions& options)
      : rank(world.rank().value()),
        words(options.capacity),
        out(Must(world.OpenSender<Word>(Rank(1 - rank), "race", options))),
        in(Must(world.OpenReceiver<Word>(Rank(1 - rank), "race"))) {}

  void Send(Word serial) {
    Loan<Word> loan = Must(out.Reserve());
    WriteEveryWord(loan.span(), serial);
    Must(std::move(loan).Send(words));
  }
  void Receive(Word serial) {
    const Message<Word> message = Must(in.Receive());
    ReadEveryWord(message.span(), serial);
  }

  int rank;
  size_t words;
  Sender<Word> out;
  Receiver<Word> in;
};

void PingPongs(std::string_view row, Group& world,
               Contestant (*floor)(int, size_t)) {
  for (const size_t bytes : kLatencySizes) {
    Duplex channels(world, {.capacity = bytes / sizeof(Word)});
    std::vector<Contestant> contestants = MpiPingPong(channels.rank, bytes);
    contestants.push_back(floor(channels.rank, bytes));
    contestants.push_back({Team::kPcomm, [&](int repeats) {
                             PingPong(
                                 channels.rank, repeats,
                                 [&](Word i) { channels.Send(i); },
                                 [&](Word i) { channels.Receive(i); });
                             Must(channels.out.Flush());
                           }});
    Hold(row, SizeName(bytes), contestants, /*pieces=*/2);
  }
}

}  // namespace

void LatencyRow(Group& world) { PingPongs("latency", world, BareRingPingPong); }

void TcpRow(Group& world) { PingPongs("tcp", world, RawSocketPingPong); }

void RateRow(Group& world) {
  Duplex channels(world, {.capacity = 1, .depth = kStreamDepth});
  const int rank = channels.rank;
  std::vector<Contestant> contestants = MpiStream(rank);
  const Contestant ring = BareRingStream(rank, kStreamDepth);
  contestants.push_back(
      {Team::kFloor, [&](int windows) { ring.run(windows * kWindow); }});
  contestants.push_back({Team::kPcomm, [&](int windows) {
                           const int count = windows * kWindow;
                           if (rank == 0) {
                             for (int i = 0; i < count; ++i) channels.Send(i);
                             return channels.Receive(0);
                           }
                           for (int i = 0; i < count; ++i) channels.Receive(i);
                           channels.Send(0);
                         }});
  Hold("rate", "8 B", contestants, kWindow);
}

}  // namespace pcomm::race
