// Each rank that contributes writes every word first, and each that gets a
// result reads every word.

#include <mpi.h>

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/strings/str_cat.h"
#include "pcomm/pcomm.h"
#include "tools/benchmarks/contest.h"
#include "tools/benchmarks/persistent_requests.h"
#include "tools/benchmarks/repeating.h"
#include "tools/benchmarks/rows.h"
#include "tools/benchmarks/work.h"

namespace pcomm::race {
namespace {

constexpr std::array<size_t, 3> kSizes = {8, 64 << 10, 8 << 20};

// Ends the race unless each word is the sum of those of `serial` and of the
// next. Out of line, so that all contestants run the very same code.
ABSL_ATTRIBUTE_NOINLINE void ReadEverySum(std::span<const Word> words,
                                          Word serial) {
  Word sum = 0;
  for (const Word word : words) sum += word;
  if (sum != words.size() * (2 * serial + words.size())) {
    Abort(absl::DataLossError("an all-reduce gave the wrong sums"));
  }
}

void RaceBarriers(Group& world) {
  PersistentRequests planned;
  MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, planned.Add());
  Hold("collective", "barrier",
       {Repeating(Team::kMpi, [](int) { MPI_Barrier(MPI_COMM_WORLD); }),
        Repeating(Team::kMpi, [&](int) { planned.Run(); }),
        Repeating(Team::kPcomm, [&](int) { Must(Barrier(world)); })});
}

// The ranks take turns as the root, so that each broadcast has to arrive before
// the next begins. With one root this would time a stream of messages.
void RaceBroadcasts(Group& world, size_t bytes) {
  const int rank = world.rank().value();
  std::vector<Word> data(bytes / sizeof(Word));
  const int count = static_cast<int>(data.size());
  std::array<PersistentRequests, 2> planned;
  for (const int root : {0, 1}) {
    MPI_Bcast_init(data.data(), count, MPI_UINT64_T, root, MPI_COMM_WORLD,
                   MPI_INFO_NULL, planned[root].Add());
  }
  const auto entry = [&](Team team, auto broadcast) {
    return Repeating(team, [&, broadcast](int serial) {
      const int root = serial % 2;
      if (rank == root) WriteEveryWord(data, serial);
      broadcast(root);
      if (rank != root) ReadEveryWord(data, serial);
    });
  };
  Hold("collective", absl::StrCat("broadcast ", SizeName(bytes)),
       {entry(Team::kMpi,
              [&](int root) {
                MPI_Bcast(data.data(), count, MPI_UINT64_T, root,
                          MPI_COMM_WORLD);
              }),
        entry(Team::kMpi, [&](int root) { planned[root].Run(); }),
        entry(Team::kPcomm,
              [&](int root) { Must(Broadcast(world, data, Rank(root))); })});
}

void RaceAllReduces(Group& world, size_t bytes) {
  const int rank = world.rank().value();
  std::vector<Word> in(bytes / sizeof(Word));
  std::vector<Word> out(in.size());
  const int count = static_cast<int>(in.size());
  std::vector<Contestant> contestants;
  std::array<PersistentRequests, 2> planned;
  for (const bool in_place : {false, true}) {
    const std::span<Word> source = in_place ? out : in;
    const void* const mpi_source = in_place ? MPI_IN_PLACE : in.data();
    PersistentRequests& request = planned[in_place ? 1 : 0];
    MPI_Allreduce_init(mpi_source, out.data(), count, MPI_UINT64_T, MPI_SUM,
                       MPI_COMM_WORLD, MPI_INFO_NULL, request.Add());
    const auto enter = [&](Team team, auto all_reduce) {
      contestants.push_back(Repeating(team, [&, source, all_reduce](int i) {
        WriteEveryWord(source, i + rank);
        all_reduce();
        ReadEverySum(out, i);
      }));
    };
    enter(Team::kMpi, [&, mpi_source] {
      MPI_Allreduce(mpi_source, out.data(), count, MPI_UINT64_T, MPI_SUM,
                    MPI_COMM_WORLD);
    });
    enter(Team::kMpi, [&request] { request.Run(); });
    enter(Team::kPcomm,
          [&, source] { Must(AllReduce(world, source, out, Sum())); });
  }
  Hold("collective", absl::StrCat("all-reduce ", SizeName(bytes)), contestants);
}

}  // namespace

void CollectiveRow(Group& world) {
  RaceBarriers(world);
  for (const size_t bytes : kSizes) RaceBroadcasts(world, bytes);
  for (const size_t bytes : kSizes) RaceAllReduces(world, bytes);
}

}  // namespace pcomm::race
