#ifndef PCOMM_MPI_EXCHANGE_H_
#define PCOMM_MPI_EXCHANGE_H_

#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/blocks.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/data.h"
#include "pcomm/mpi/op.h"

namespace pcomm::mpi_internal {

// An exchange is a collective that is one round of messages, as those between
// neighbours, between the sides of an intercommunicator, and of large blocks
// are. Since all its messages start at once, those of several exchanges match
// in the order in which these were started.
class Exchange {
 public:
  explicit Exchange(Comm& comm) : comm_(comm) {}

  // Two ranks may be each other's neighbours in both directions of a grid.
  enum Direction { kUpward, kDownward };

  // `peer` may be MPI_PROC_NULL.
  void Send(int peer, Data data, Direction direction = kUpward) {
    sends_.push_back({peer, direction, std::move(data)});
  }
  void Receive(int peer, Data data, Direction direction = kUpward) {
    receives_.push_back({peer, direction, std::move(data)});
  }

  // Has a rank's block for itself copied while the others are on their way.
  void Keep(Data block, Data place) {
    own_block_ = std::move(block);
    own_place_ = std::move(place);
  }

  // These three have a message for each rank of the other side.
  void SendToAll(const Data& data);
  absl::Status SendToEach(const Blocks& blocks);
  absl::Status ReceiveFromEach(const Blocks& blocks);

  // Has each rank of the other side send `size` bytes. `result` gets their
  // reduction, from `offset` on.
  absl::Status ReduceFromAll(const Reduction& reduction, size_t size,
                             size_t offset, const Data& result);

  absl::Status Run(Form form) &&;

 private:
  struct Message {
    int peer;
    Direction direction;
    Data data;
  };

  Comm& comm_;
  std::vector<Message> sends_;
  std::vector<Message> receives_;
  Data own_block_;
  Data own_place_;
  // It runs without the face's lock, once the program asks for the result.
  std::function<void()> finish_;
};

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_EXCHANGE_H_
