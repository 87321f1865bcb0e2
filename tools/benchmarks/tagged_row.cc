#include <vector>

#include "pcomm/pcomm.h"
#include "tools/benchmarks/contest.h"
#include "tools/benchmarks/mpi_pairs.h"
#include "tools/benchmarks/rows.h"
#include "tools/benchmarks/work.h"

namespace pcomm::race {

void TaggedRow(Group& world) {
  const int rank = world.rank().value();
  const Rank peer(1 - rank);
  std::vector<Word> out;
  std::vector<Word> in;
  const auto send = [&](Word serial) {
    WriteEveryWord(out, serial);
    Must(Send(world, peer, Tag(1), out));
  };
  const auto receive = [&](Word serial) {
    Must(ReceiveInto(world, peer, Tag(1), in));
    ReadEveryWord(in, serial);
  };

  for (const size_t bytes : kLatencySizes) {
    out = in = std::vector<Word>(bytes / sizeof(Word));
    std::vector<Contestant> contestants = MpiPingPong(rank, bytes);
    contestants.push_back({Team::kPcomm, [&](int repeats) {
                             PingPong(rank, repeats, send, receive);
                           }});
    Hold("tagged", SizeName(bytes), contestants, /*pieces=*/2);
  }

  out = in = std::vector<Word>(1);
  std::vector<Contestant> contestants = MpiStream(rank);
  contestants.push_back({Team::kPcomm, [&](int windows) {
                           const int count = windows * kWindow;
                           if (rank == 0) {
                             for (int i = 0; i < count; ++i) send(i);
                             return receive(0);
                           }
                           for (int i = 0; i < count; ++i) receive(i);
                           send(0);
                         }});
  Hold("tagged", "8 B stream", contestants, kWindow);
}

}  // namespace pcomm::race
