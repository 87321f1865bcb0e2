// This is the untyped half of Probe in pcomm/tagged.h, which has the contracts.

#ifndef PCOMM_CORE_PROBE_H_
#define PCOMM_CORE_PROBE_H_

#include "absl/status/statusor.h"
#include "pcomm/base/envelope.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/match_pattern.h"
#include "pcomm/core/receiver.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::internal {

struct GroupState;
struct ProbeState;
struct RequestState;

// Puts the message back in its place.
void Drop(ProbeState* probe);

// Returns null if no such message has come.
absl::StatusOr<Handle<ProbeState>> Probe(GroupState* group,
                                         const MatchPattern& pattern,
                                         const Deadline& deadline);

Envelope EnvelopeOf(const ProbeState* probe);
bool Holds(const ProbeState* probe, const ElementType& type);

// Starts to receive into borrowed memory, which must be fit for the message.
Handle<RequestState> StartReceiveProbed(Handle<ProbeState> probe,
                                        const Buffer& buffer);

// These two take `probe`, unless the message does not fit.
absl::StatusOr<Envelope> ReceiveProbed(Handle<ProbeState>& probe,
                                       const Buffer& buffer,
                                       const Deadline& deadline);
absl::StatusOr<RawMessage> ReceiveProbed(Handle<ProbeState>& probe,
                                         const ElementType& type,
                                         const Deadline& deadline);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_PROBE_H_
