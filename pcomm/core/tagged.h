// This is the untyped half of pcomm/tagged.h, which has the contracts. Each
// buffer names its element type.

#ifndef PCOMM_CORE_TAGGED_H_
#define PCOMM_CORE_TAGGED_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/rank.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/match_pattern.h"
#include "pcomm/core/receiver.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::internal {

struct GroupState;
struct RequestState;

// Blocking calls, on borrowed memory.

enum class SendMode { kStandard, kSynchronous };

absl::Status Send(GroupState* group, Rank peer, Tag tag, const Buffer& data,
                  SendMode mode, const Deadline& deadline);

absl::Status SendToHandler(GroupState* group, Rank peer, std::string_view name,
                           const Buffer& data, const Deadline& deadline);

absl::StatusOr<Envelope> ReceiveInto(GroupState* group,
                                     const MatchPattern& pattern,
                                     const Buffer& buffer,
                                     const Deadline& deadline);

// Receives into the library's memory. The message's header is its Envelope.
absl::StatusOr<RawMessage> Receive(GroupState* group,
                                   const MatchPattern& pattern,
                                   const ElementType& type,
                                   const Deadline& deadline);

absl::StatusOr<Envelope> SendAndReceive(GroupState* group, Rank peer, Tag tag,
                                        const Buffer& data,
                                        const MatchPattern& pattern,
                                        const Buffer& buffer,
                                        const Deadline& deadline);

// Calls that start a request. A buffer that is an error fails the request, and
// one that is borrowed must last until the request has ended or is dropped.

Handle<RequestState> StartSend(GroupState* group, Rank peer, Tag tag,
                               absl::StatusOr<Buffer> data);

Handle<RequestState> StartReceive(GroupState* group,
                                  const MatchPattern& pattern,
                                  absl::StatusOr<Buffer> buffer);

// These two are for borrowed memory. They return null if the operation has
// ended well at once, as a short message mostly does.
Handle<RequestState> SendOrStart(GroupState& group, Rank peer, Tag tag,
                                 const Buffer& data, SendMode mode);
Handle<RequestState> ReceiveOrStart(GroupState& group,
                                    const MatchPattern& pattern,
                                    const Buffer& buffer, Envelope& received);

Handle<RequestState> StartExposure(GroupState* group, Rank peer, Tag tag,
                                   absl::StatusOr<Buffer> region);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_TAGGED_H_
