#ifndef PCOMM_MPI_SEND_BUFFER_H_
#define PCOMM_MPI_SEND_BUFFER_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/mpi/object.h"

namespace pcomm::mpi_internal {

class Request;

// A send buffer is what a program attaches for buffered sends. It only bounds
// the messages that wait, whose copies lie on the heap.
class SendBuffer {
 public:
  bool is_attached() const { return address_.has_value(); }

  absl::Status Attach(void* address, MPI_Count size);
  absl::Status Detach(void* address_result, MPI_Count& size);

  // Fails unless a message of that size fits beside those that still wait.
  absl::Status CheckRoom(size_t size);
  void Keep(Ref<Request> send, size_t size);

  std::vector<Ref<Request>> Sends() const;
  absl::Status Flush();

 private:
  struct Waiting {
    Ref<Request> send;
    size_t cost;
  };

  absl::Status DropEnded();

  std::optional<void*> address_;
  size_t size_ = 0;
  size_t used_ = 0;
  std::vector<Waiting> waiting_;
  // Once so many wait, the list is searched for ended sends.
  size_t next_look_ = 0;
};

struct Comm;

// Returns the communicator's own buffer if it has one, and otherwise that of
// the process.
SendBuffer& SendBufferFor(Comm& comm);
SendBuffer& SendBufferOfProcess();

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_SEND_BUFFER_H_
