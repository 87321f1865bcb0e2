#ifndef PCOMM_TOOLS_BENCHMARKS_PERSISTENT_REQUESTS_H_
#define PCOMM_TOOLS_BENCHMARKS_PERSISTENT_REQUESTS_H_

#include <mpi.h>

#include <vector>

namespace pcomm::race {

// Owns persistent requests of MPI that start and end together.
class PersistentRequests {
 public:
  PersistentRequests() = default;
  PersistentRequests(const PersistentRequests&) = delete;
  PersistentRequests& operator=(const PersistentRequests&) = delete;
  ~PersistentRequests() {
    for (MPI_Request& request : requests_) MPI_Request_free(&request);
  }

  // The last argument for an MPI_..._init function.
  MPI_Request* Add() { return &requests_.emplace_back(); }

  void Start() { MPI_Startall(size(), requests_.data()); }
  void Wait() { MPI_Waitall(size(), requests_.data(), MPI_STATUSES_IGNORE); }
  void Run() {
    Start();
    Wait();
  }

 private:
  int size() const { return static_cast<int>(requests_.size()); }

  std::vector<MPI_Request> requests_;
};

}  // namespace pcomm::race

#endif  // PCOMM_TOOLS_BENCHMARKS_PERSISTENT_REQUESTS_H_
