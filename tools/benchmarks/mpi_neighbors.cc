#include "tools/benchmarks/mpi_neighbors.h"

#include <utility>

namespace pcomm::race {
namespace {

constexpr int kTag = 1;

int CountOf(std::span<const double> cells) {
  return static_cast<int>(cells.size());
}

}  // namespace

MpiNeighbors::MpiNeighbors(std::vector<Trade> trades, bool persistent)
    : trades_(std::move(trades)),
      persistent_(persistent),
      plain_(2 * trades_.size()) {
  for (const Trade& trade : trades_) {
    MPI_Recv_init(trade.in.data(), CountOf(trade.in), MPI_DOUBLE, trade.peer,
                  kTag, MPI_COMM_WORLD, planned_.Add());
    MPI_Send_init(trade.out.data(), CountOf(trade.out), MPI_DOUBLE, trade.peer,
                  kTag, MPI_COMM_WORLD, planned_.Add());
  }
}

void MpiNeighbors::Start() {
  if (persistent_) return planned_.Start();
  MPI_Request* request = plain_.data();
  for (const Trade& trade : trades_) {
    MPI_Irecv(trade.in.data(), CountOf(trade.in), MPI_DOUBLE, trade.peer, kTag,
              MPI_COMM_WORLD, request++);
    MPI_Isend(trade.out.data(), CountOf(trade.out), MPI_DOUBLE, trade.peer,
              kTag, MPI_COMM_WORLD, request++);
  }
}

void MpiNeighbors::Finish() {
  if (persistent_) return planned_.Wait();
  MPI_Waitall(static_cast<int>(plain_.size()), plain_.data(),
              MPI_STATUSES_IGNORE);
}

MpiSum::MpiSum(bool persistent) : persistent_(persistent) {
  MPI_Allreduce_init(&share_, &sum_, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD,
                     MPI_INFO_NULL, planned_.Add());
}

double MpiSum::operator()(double share) {
  share_ = share;
  if (persistent_) {
    planned_.Run();
  } else {
    MPI_Allreduce(&share_, &sum_, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  return sum_;
}

}  // namespace pcomm::race
