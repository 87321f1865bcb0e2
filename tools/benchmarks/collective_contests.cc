#include "tools/benchmarks/collective_contests.h"

#include <mpi.h>

#include <array>
#include <span>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/strings/str_cat.h"
#include "tools/benchmarks/contest.h"
#include "tools/benchmarks/persistent_requests.h"
#include "tools/benchmarks/repeating.h"
#include "tools/benchmarks/work.h"

namespace pcomm::race {
namespace {

// Ends the race unless each word is the sum of those of `serial` and of the
// next ones, one for each rank. Out of line, so that all contestants run the
// very same code.
ABSL_ATTRIBUTE_NOINLINE void ReadEverySum(std::span<const Word> words,
                                          Word serial, Word ranks) {
  Word sum = 0;
  for (const Word word : words) sum += word;
  if (sum !=
      words.size() * ranks * (2 * serial + words.size() + ranks - 2) / 2) {
    Abort(absl::DataLossError("a reduction gave the wrong sums"));
  }
}

// Races a collective in three forms: MPI's blocking call, its persistent
// request, and pcomm's call. `step` takes a serial and one of the three.
template <typename Step, typename MpiCall, typename PcommCall>
void HoldForms(const CollectiveCase& contest, std::string_view name, Step step,
               MpiCall mpi, PersistentRequests& planned, PcommCall pcomm) {
  Hold(contest.row, absl::StrCat(name, " ", SizeName(contest.bytes)),
       {Repeating(Team::kMpi, [&](int serial) { step(serial, mpi); }),
        Repeating(Team::kMpi,
                  [&](int serial) { step(serial, [&] { planned.Run(); }); }),
        Repeating(Team::kPcomm,
                  [&](int serial) { step(serial, [&] { Must(pcomm()); }); })});
}

}  // namespace

// The ranks take turns as the root, so that each broadcast has to arrive before
// the next begins. With one root this would time a stream of messages.
void RaceBroadcasts(const CollectiveCase& contest) {
  Group& world = contest.world;
  const int rank = world.rank().value();
  std::vector<Word> data(contest.bytes / sizeof(Word));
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
  Hold(contest.row, absl::StrCat("broadcast ", SizeName(contest.bytes)),
       {entry(Team::kMpi,
              [&](int root) {
                MPI_Bcast(data.data(), count, MPI_UINT64_T, root,
                          MPI_COMM_WORLD);
              }),
        entry(Team::kMpi, [&](int root) { planned[root].Run(); }),
        entry(Team::kPcomm,
              [&](int root) { Must(Broadcast(world, data, Rank(root))); })});
}

void RaceAllReduces(const CollectiveCase& contest) {
  Group& world = contest.world;
  const int rank = world.rank().value();
  const int ranks = world.size();
  std::vector<Word> in(contest.bytes / sizeof(Word));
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
        ReadEverySum(out, i, ranks);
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
  Hold(contest.row, absl::StrCat("all-reduce ", SizeName(contest.bytes)),
       contestants);
}

void RaceReduceScatters(const CollectiveCase& contest) {
  Group& world = contest.world;
  const int rank = world.rank().value();
  const int ranks = world.size();
  std::vector<Word> out(contest.bytes / sizeof(Word));
  std::vector<Word> in(out.size() * ranks);
  const int count = static_cast<int>(out.size());
  PersistentRequests planned;
  MPI_Reduce_scatter_block_init(in.data(), out.data(), count, MPI_UINT64_T,
                                MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL,
                                planned.Add());
  HoldForms(
      contest, "reduce-scatter",
      [&](int serial, const auto& call) {
        WriteEveryWord(in, serial + rank);
        call();
        ReadEverySum(out, serial + rank * out.size(), ranks);
      },
      [&] {
        MPI_Reduce_scatter_block(in.data(), out.data(), count, MPI_UINT64_T,
                                 MPI_SUM, MPI_COMM_WORLD);
      },
      planned, [&] { return ReduceScatter(world, in, out, Sum()); });
}

void RaceAllGathers(const CollectiveCase& contest) {
  Group& world = contest.world;
  const int rank = world.rank().value();
  std::vector<Word> in(contest.bytes / sizeof(Word));
  std::vector<Word> out(in.size() * world.size());
  const int count = static_cast<int>(in.size());
  PersistentRequests planned;
  MPI_Allgather_init(in.data(), count, MPI_UINT64_T, out.data(), count,
                     MPI_UINT64_T, MPI_COMM_WORLD, MPI_INFO_NULL,
                     planned.Add());
  HoldForms(
      contest, "all-gather",
      [&](int serial, const auto& call) {
        WriteEveryWord(in, serial + rank * in.size());
        call();
        ReadEveryWord(out, serial);
      },
      [&] {
        MPI_Allgather(in.data(), count, MPI_UINT64_T, out.data(), count,
                      MPI_UINT64_T, MPI_COMM_WORLD);
      },
      planned, [&] { return AllGather(world, in, out); });
}

void RaceAllToAlls(const CollectiveCase& contest) {
  Group& world = contest.world;
  const int rank = world.rank().value();
  const int ranks = world.size();
  const size_t block = contest.bytes / sizeof(Word);
  std::vector<Word> in(block * ranks);
  std::vector<Word> out(in.size());
  const int count = static_cast<int>(block);
  PersistentRequests planned;
  MPI_Alltoall_init(in.data(), count, MPI_UINT64_T, out.data(), count,
                    MPI_UINT64_T, MPI_COMM_WORLD, MPI_INFO_NULL, planned.Add());
  HoldForms(
      contest, "all-to-all",
      [&](int serial, const auto& call) {
        WriteEveryWord(in, serial + rank);
        call();
        for (int peer = 0; peer < ranks; ++peer) {
          ReadEveryWord(std::span(out).subspan(peer * block, block),
                        serial + peer + rank * block);
        }
      },
      [&] {
        MPI_Alltoall(in.data(), count, MPI_UINT64_T, out.data(), count,
                     MPI_UINT64_T, MPI_COMM_WORLD);
      },
      planned, [&] { return AllToAll(world, in, out); });
}

}  // namespace pcomm::race
