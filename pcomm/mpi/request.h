#ifndef PCOMM_MPI_REQUEST_H_
#define PCOMM_MPI_REQUEST_H_

#include <cstddef>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/core/handle.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/object.h"
#include "pcomm/mpi/process.h"
#include "pcomm/mpi/status.h"

namespace pcomm::mpi_internal {

// A request is an operation that outlives the call which started it. It only
// waits for the core, which advances the work.
class Request : public Object {
 public:
  using Handle = MPI_Request;
  static constexpr Kind kKind = Kind::kRequest;
  static constexpr const char* kName = "request";
  static constexpr int kError = MPI_ERR_REQUEST;

  // The memory of requests is used again.
  static void* operator new(size_t size);
  static void operator delete(void* memory, size_t size);

  // Returns whether it has ended. It keeps the face's lock.
  bool Test() { return has_ended_ || (has_ended_ = Advance(kDoNotWait)); }

  // Returns once it has ended.
  void Await() {
    if (has_ended_) return;
    if (ThisProcess().has_threads || check::is_on) return AwaitByTarget();
    has_ended_ = Advance(Deadline(DefaultWait()));
  }

  // This is valid once it has ended.
  const Outcome& outcome() const { return outcome_; }

  // Only a persistent request can be inactive.
  bool is_active() const { return is_active_; }
  bool is_persistent() const { return is_persistent_; }
  virtual bool is_generalized() const { return false; }

  // Returns whether it has ended well, and neither Query nor Conclude would do
  // anything.
  bool is_plainly_over() const {
    return has_ended_ && is_plain_ && outcome_.error.ok();
  }

  // Returns what turns ready when a request that has not ended can go on.
  virtual internal::WaitTarget wait_target() { return {}; }

  // Returns the checked operation that the target belongs to, or null.
  virtual check::Operation* operation() { return nullptr; }

  virtual absl::Status Start();
  virtual absl::Status Cancel() { return absl::OkStatus(); }

  // These run when the program reads the outcome, and when it has done with
  // this run of the request. Both may call the program.
  virtual void Query() {}
  virtual absl::Status Conclude() { return absl::OkStatus(); }

  // Runs in place of Conclude for an outcome of the class
  // MPIX_ERR_PROC_FAILED_PENDING, after which the request goes on.
  virtual void Resume() {}

  // Runs when the program frees the request without waiting for it.
  virtual absl::Status Disown();

  // It is null for a request that belongs to no communicator.
  const Ref<Comm>& comm() const { return comm_; }

 protected:
  explicit Request(Ref<Comm> comm) : comm_(std::move(comm)) {}

  // Sets the outcome and returns true, unless it would have to wait beyond
  // kDoNotWait. It gets any other deadline only in a process without threads or
  // checks.
  virtual bool Advance(const Deadline& deadline) = 0;

  Outcome outcome_;
  bool has_ended_ = false;
  bool is_active_ = true;
  bool is_persistent_ = false;
  bool is_plain_ = false;  // It overrides neither Query nor Conclude.

 private:
  void AwaitByTarget();

  Ref<Comm> comm_;
};

// Keeps requests going that the program has no handle of. It lets go of those
// that have ended whenever their number has doubled.
class KeptRequests {
 public:
  void Add(Ref<Request> request);
  std::vector<Ref<Request>> TakeAll() { return std::exchange(requests_, {}); }

 private:
  std::vector<Ref<Request>> requests_;
  size_t next_sweep_ = 0;
};

// Sleeps until one of the requests can go on. None of them has ended. Under the
// checks it can fail with a deadlock, and its timeout starts anew.
absl::Status AwaitOneOf(std::span<Request* const> requests,
                        const Deadline& deadline);

void PredefineRequests();

// Both return a request that has ended. All those with the empty status are one
// predefined object.
Ref<Request> EndedRequest();
Ref<Request> EndedRequest(Comm& comm, Outcome outcome);

// Returns a request that ends when all the parts have, with the status of the
// first and the first error. If there is none, it calls `finish` without the
// face's lock, when the program first asks for the outcome.
Ref<Request> AllOf(std::vector<Ref<Request>> parts,
                   std::function<void()> finish = nullptr);

// Returns a persistent request, which calls `start` for each run.
using Starter = absl::AnyInvocable<absl::StatusOr<Ref<Request>>()>;
MPI_Request PublishPersistent(Comm& comm, Starter start);

// Runs an operation in the form that the program has asked for.
absl::Status Launch(Comm& comm, Form form, Starter start);

// Lets go of the requests that the program has freed before their end.
void DropDisownedRequests();

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_REQUEST_H_
