#include "pcomm/core/to_all.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/channel_name.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/states.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/tree_forwarder.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::internal {
namespace {

constexpr size_t kLargestMessageToAll = size_t{1} << 30;

}  // namespace

absl::Status SendToAll(GroupState* group,
                       std::optional<std::string_view> handler, Tag tag,
                       const Buffer& data, const Deadline& deadline) {
  const NamedCall named(deadline, [&] {
    return handler
               ? CallFacts{"SendToAllHandlers",
                           SiteOf(group),
                           {},
                           data.size,
                           Quoted(*handler)}
               : CallFacts{
                     "SendToAll", SiteOf(group), {kAnyRank, tag}, data.size};
  });
  PCOMM_ENTER(call, group);
  if (handler) PCOMM_RETURN_IF_ERROR(CheckName("handler", *handler));
  if (data.size > kLargestMessageToAll) {
    return absl::InvalidArgumentError(absl::StrCat(
        data.size, " bytes are over the limit of 1 GiB for a message to all"));
  }
  PCOMM_RETURN_IF_ERROR(call->status());
  const uint64_t id = group->record->id();
  ToAllRequest request;
  call->p2p().StartSendToAll(
      *group->record,
      handler ? MatchKey::HandlersOf(id) : MatchKey::MessagesOf(id),
      handler ? MatchKey::TagOfHandler(*handler) : tag.value(), data, request,
      deadline);

  absl::Status status;
  if (!call->progress().dispatcher().InCallback()) {
    status = call->progress().AwaitEnd(request, deadline);
  }
  if (request.ended()) {
    // Only this rank's leaving cancels the request.
    status =
        absl::IsCancelled(request.status()) ? call->status() : request.status();
  }
  return InContext(
      absl::StrCat("rank ", group->runtime->rank(), ", sending to all"),
      status);
}

Handle<RequestState> StartSendToAll(GroupState& group, Tag tag,
                                    const Buffer& data) {
  if (absl::Status usable = CheckHandle(&group); !usable.ok()) {
    return FailedRequest(std::move(usable));
  }
  const Call call(*group.runtime);
  Handle<RequestState> state =
      NewRequest(call, group, *group.record, "sending to all");
  call->p2p().StartSendToAll(
      *group.record, MatchKey::MessagesOf(group.record->id()), tag.value(),
      data, state->Become<ToAllRequest>(), kDoNotWait);
  return state;
}

}  // namespace pcomm::internal
