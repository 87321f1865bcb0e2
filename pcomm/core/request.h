// A request is an operation that outlives the call which started it: a send, a
// receive, an exposure, a put, a get or a message to all. Starting one never
// fails; whatever is wrong is how it ends. pcomm/pending.h has the contracts.

#ifndef PCOMM_CORE_REQUEST_H_
#define PCOMM_CORE_REQUEST_H_

#include <span>

#include "absl/status/status.h"
#include "pcomm/base/envelope.h"
#include "pcomm/core/handle.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::internal {

struct RequestState;

// Detaches the request. progress/request.h says what then becomes of it.
void Drop(RequestState* request);

// Returns how the request has ended, or why the wait has.
absl::Status Wait(RequestState* request, const Deadline& deadline);

// Returns the first failure once all have ended, or why the wait has.
absl::Status WaitAll(std::span<RequestState* const> requests,
                     const Deadline& deadline);

// Waits, and drops the request if it has ended well. It stays, with an OK
// status, if the call would have had to wait. The request's group must not have
// been dropped.
absl::Status Collect(Handle<RequestState>& request, const Deadline& deadline,
                     Envelope& received);

// Says what a Wait would do now.
enum class RequestStage {
  kPending,    // It would wait.
  kAbandoned,  // It would fail with a revocation, though the request goes on.
  kEnded,
};

// Advances the rank's work, and does not wait.
RequestStage Test(RequestState* request);

void Cancel(RequestState* request);

// Returns the envelope of a receive that Wait or Test has seen end well.
Envelope EnvelopeOf(const RequestState* request);

WaitTarget WaitTargetOf(RequestState* request);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_REQUEST_H_
