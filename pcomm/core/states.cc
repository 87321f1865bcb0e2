#include "pcomm/core/states.h"

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/rank.h"
#include "pcomm/core/handle.h"
#include "pcomm/p2p/bounce_buffer.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/ring/port.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::internal {

absl::Status CheckTarget(WaitTarget target) {
  if (target.waitable == nullptr) return MovedFromError("handle");
  return (*target.runtime)->inherited() ? InheritedError() : absl::OkStatus();
}

absl::Status CheckUnwatched(const Waitable& waitable) {
  if (waitable.observer() == nullptr) return absl::OkStatus();
  return absl::AlreadyExistsError(
      "it is already in a WaitSet; remove it first");
}

[[gnu::noinline]] Handle<RequestState> FailedRequest(absl::Status status) {
  Handle<RequestState> state(new RequestState());
  state->request->End(std::move(status));
  return state;
}

Handle<RequestState> NewRequest(const Call& call, const HandleState& owner,
                                GroupRecord& group, std::string_view verb) {
  return Handle<RequestState>(new (call->p2p().recycler().Take(
      sizeof(RequestState))) RequestState(owner, group, verb));
}

MatchPattern PartnerOf(const GroupRecord& group, const MatchKey& key) {
  MatchPattern partner;
  partner.source = group.members().GroupRankOf(key.peer).value_or(-1);
  partner.tag = key.tag;
  return partner;
}

Delivery DeliverBounceBuffer(ReceiveRequest& receive,
                             const std::shared_ptr<Runtime>& runtime) {
  return BounceBuffer::Deliver(
      std::move(receive.bounce_buffer),
      EnvelopeOfMatch(receive, receive.buffer.type->size()), runtime);
}

[[gnu::noinline]] absl::Status InContextOfKey(const Runtime& runtime,
                                              std::string_view verb,
                                              const MatchKey& key,
                                              const absl::Status& status) {
  if (status.ok()) return status;
  return InContext(
      absl::StrCat("rank ", runtime.rank(), ", ", verb, " ", DescribeKey(key)),
      status);
}

}  // namespace pcomm::internal
