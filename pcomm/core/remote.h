// This is the untyped half of pcomm/remote.h, which has the contracts. Offsets
// count elements. The owner's side is StartExposure in core/tagged.h.

#ifndef PCOMM_CORE_REMOTE_H_
#define PCOMM_CORE_REMOTE_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/envelope.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/match_pattern.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::internal {

struct GroupState;
struct RegionState;
struct RemoteState;
struct RequestState;

// Gives the region back with Aborted.
void Drop(RemoteState* remote);

absl::StatusOr<Handle<RemoteState>> OpenRemote(GroupState* group,
                                               const MatchPattern& pattern,
                                               const ElementType& type,
                                               const Deadline& deadline);

Envelope EnvelopeOf(const RemoteState* remote);

absl::Status Put(RemoteState* remote, size_t offset, const Buffer& data,
                 const Deadline& deadline);
absl::Status Get(RemoteState* remote, size_t offset, const Buffer& buffer,
                 const Deadline& deadline);

Handle<RequestState> StartPut(RemoteState* remote, size_t offset,
                              const RegionState* region);
Handle<RequestState> StartGet(RemoteState* remote, size_t offset,
                              const RegionState* region);

absl::Status Release(Handle<RemoteState> remote);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_REMOTE_H_
