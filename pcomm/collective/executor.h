// The executor carries out the steps of an operation. Each chunk of a transfer
// is one message, on a channel or on the board:
//
//   ChunkHeader { arguments, data of up to 16 bytes }
//   | longer data | plan choices, if any | the type's name, if it is long
//
// Only the argument check has the last two. The receiver compares the arguments
// of every message with its own.

#ifndef PCOMM_COLLECTIVE_EXECUTOR_H_
#define PCOMM_COLLECTIVE_EXECUTOR_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/operation.h"
#include "pcomm/collective/plan_identity.h"
#include "pcomm/collective/routes.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::collective_internal {

// Works through the operation's schedule, and returns whether it has ended.
// With kDoNotWait it stops at a route that is not ready, which becomes
// routes.blocked_on(). After a timeout it can be called again.
absl::StatusOr<bool> Advance(Routes& routes, CollectiveOperation& operation,
                             const Deadline& deadline);

// Runs a blocking barrier, broadcast or all-reduce whose data rides on the
// argument check, without a schedule. The check's routes must be open, and `in`
// is `out` or does not overlap it.
//
// This second way earns its place because solvers wait for these calls in every
// iteration, and they are only a message or two: to write and walk a schedule
// would take longer than to send them. Both ways expand argument_check.h, so
// they send the same messages and can meet each other.
absl::Status RunCheckDirectly(Routes& routes, const CollectiveArgs& args,
                              CheckNews& news, ConstByteSpan in, ByteSpan out,
                              const Deadline& deadline);

// Does the same for a broadcast or reduction of one_way.h, in a group on one
// host whose board is open.
absl::Status RunOneWayDirectly(Routes& routes, const CollectiveArgs& args,
                               CheckNews& news, ConstByteSpan in, ByteSpan out,
                               const Deadline& deadline);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_EXECUTOR_H_
