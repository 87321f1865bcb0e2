// This is the untyped half of SendToAll in pcomm/multicast.h, which has the
// contract.

#ifndef PCOMM_CORE_TO_ALL_H_
#define PCOMM_CORE_TO_ALL_H_

#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "pcomm/base/envelope.h"
#include "pcomm/core/handle.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::internal {

struct GroupState;
struct RequestState;

// Sends to the `handler` of that name if there is one, and else with `tag`.
absl::Status SendToAll(GroupState* group,
                       std::optional<std::string_view> handler, Tag tag,
                       const Buffer& data, const Deadline& deadline);

// Copies `data`, and does not wait for the other members.
Handle<RequestState> StartSendToAll(GroupState& group, Tag tag,
                                    const Buffer& data);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_TO_ALL_H_
