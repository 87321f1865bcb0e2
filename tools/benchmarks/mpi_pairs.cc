#include "tools/benchmarks/mpi_pairs.h"

#include <mpi.h>

#include <array>
#include <memory>

#include "tools/benchmarks/work.h"

namespace pcomm::race {
namespace {

constexpr int kTag = 1;

struct Pair {
  Pair(int rank, size_t bytes)
      : peer(1 - rank),
        count(static_cast<int>(bytes / sizeof(Word))),
        out(count),
        in(count) {
    MPI_Send_init(out.data(), count, MPI_UINT64_T, peer, kTag, MPI_COMM_WORLD,
                  &send);
    MPI_Recv_init(in.data(), count, MPI_UINT64_T, peer, kTag, MPI_COMM_WORLD,
                  &receive);
  }
  Pair(const Pair&) = delete;
  Pair& operator=(const Pair&) = delete;
  ~Pair() {
    MPI_Request_free(&send);
    MPI_Request_free(&receive);
  }

  int peer;
  int count;
  std::vector<Word> out;
  std::vector<Word> in;
  MPI_Request send = nullptr;
  MPI_Request receive = nullptr;
};

void StartAndWait(MPI_Request& request) {
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

class Stream {
 public:
  explicit Stream(int rank) : rank_(rank) {
    for (int i = 0; i < kWindow; ++i) {
      if (rank_ == 0) {
        MPI_Send_init(&words_[i], 1, MPI_UINT64_T, 1, kTag, MPI_COMM_WORLD,
                      &persistent_[i]);
      } else {
        MPI_Recv_init(&words_[i], 1, MPI_UINT64_T, 0, kTag, MPI_COMM_WORLD,
                      &persistent_[i]);
      }
    }
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() {
    for (MPI_Request& request : persistent_) MPI_Request_free(&request);
  }

  void Run(int windows, bool persistent) {
    std::array<MPI_Request, kWindow> plain = {};
    for (int window = 0; window < windows; ++window) {
      for (int i = 0; i < kWindow; ++i) {
        if (rank_ == 0) WriteEveryWord({&words_[i], 1}, window + i);
        if (persistent) {
          MPI_Start(&persistent_[i]);
        } else if (rank_ == 0) {
          MPI_Isend(&words_[i], 1, MPI_UINT64_T, 1, kTag, MPI_COMM_WORLD,
                    &plain[i]);
        } else {
          MPI_Irecv(&words_[i], 1, MPI_UINT64_T, 0, kTag, MPI_COMM_WORLD,
                    &plain[i]);
        }
      }
      MPI_Waitall(kWindow, (persistent ? persistent_ : plain).data(),
                  MPI_STATUSES_IGNORE);
      for (int i = 0; rank_ == 1 && i < kWindow; ++i) {
        ReadEveryWord({&words_[i], 1}, window + i);
      }
    }
    // The clock stops once all has been read.
    MPI_Barrier(MPI_COMM_WORLD);
  }

 private:
  int rank_;
  std::array<Word, kWindow> words_ = {};
  std::array<MPI_Request, kWindow> persistent_ = {};
};

}  // namespace

std::vector<Contestant> MpiPingPong(int rank, size_t bytes) {
  const auto entry = [=](bool persistent) {
    return Contestant{Team::kMpi, [=, pair = std::make_shared<Pair>(
                                          rank, bytes)](int repeats) {
                        Pair& p = *pair;
                        const auto send = [&](Word i) {
                          WriteEveryWord(p.out, i);
                          if (persistent) return StartAndWait(p.send);
                          MPI_Send(p.out.data(), p.count, MPI_UINT64_T, p.peer,
                                   kTag, MPI_COMM_WORLD);
                        };
                        const auto receive = [&](Word i) {
                          if (persistent) {
                            StartAndWait(p.receive);
                          } else {
                            MPI_Recv(p.in.data(), p.count, MPI_UINT64_T, p.peer,
                                     kTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                          }
                          ReadEveryWord(p.in, i);
                        };
                        PingPong(rank, repeats, send, receive);
                      }};
  };
  return {entry(false), entry(true)};
}

std::vector<Contestant> MpiStream(int rank) {
  const auto stream = std::make_shared<Stream>(rank);
  return {{Team::kMpi, [=](int windows) { stream->Run(windows, false); }},
          {Team::kMpi, [=](int windows) { stream->Run(windows, true); }}};
}

}  // namespace pcomm::race
