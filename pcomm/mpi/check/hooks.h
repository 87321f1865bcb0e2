// These are the places at which the rest of the face calls on the checks of
// PCOMM_CHECK. interface/checks.bzl lists the functions that have a checked
// form besides. All of this needs the face's lock.

#ifndef PCOMM_MPI_CHECK_HOOKS_H_
#define PCOMM_MPI_CHECK_HOOKS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace pcomm::internal {
class Deadline;
struct GroupState;
}  // namespace pcomm::internal

namespace pcomm::mpi_internal {

class Object;
class Request;

namespace check {

class Operation;
struct TypeDigest;
struct WindowRecord;

// The hooks below are called only while this is set.
inline constinit bool is_on = false;

// Sets `is_on`. `world` is the job's group.
absl::Status Open(internal::GroupState& world, std::optional<uint64_t> seed);

// Returns once all ranks have come to MPI_Finalize.
absl::Status MeetToFinalize();

// Reports what the program has left, and clears `is_on`.
absl::Status Close();

// A visit is a call of the program that has not returned yet.
struct Visit {
  const char* function;
  const void* return_address;
};

// A callback may call MPI in turn. So Enter returns the outer visit, for Leave.
Visit Enter(const Visit& visit);
void Leave(const Visit& outer);

// Returns words to follow the name of this thread's call.
std::string LocateCall();

// The program is about to get a handle of the object.
void NoteHandle(const Object& object);

// A test has found nothing.
void NotePoll();

// Returns what `wait` does, which waits for any of the requests, or fails with
// a deadlock. It must pass its deadline to the core.
absl::Status WatchRequests(
    std::span<Request* const> requests,
    absl::FunctionRef<absl::Status(const internal::Deadline&)> wait);

}  // namespace check
}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_CHECK_HOOKS_H_
