// This file holds what the core's sources share: the states behind its handles,
// and the way from a handle into the engine. Nothing outside includes it.

#ifndef PCOMM_CORE_STATES_H_
#define PCOMM_CORE_STATES_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <variant>

#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/receive_channel.h"
#include "pcomm/channel/send_channel.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/match_pattern.h"
#include "pcomm/core/named_call.h"
#include "pcomm/core/region.h"
#include "pcomm/core/request.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/p2p/remote_region.h"
#include "pcomm/p2p/send_queue.h"
#include "pcomm/p2p/tree_forwarder.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/progress/request.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/ring/port.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::internal {

// Every state begins with this, and names its public class in `kName`.
struct HandleState {
  std::shared_ptr<Runtime> runtime;
};

template <typename State>
[[gnu::always_inline]] inline absl::Status CheckHandle(const State* state) {
  if (ABSL_PREDICT_FALSE(state == nullptr)) return MovedFromError(State::kName);
  return state->runtime->inherited() ? InheritedError() : absl::OkStatus();
}

// Returns an error from the enclosing function unless `state` can be used, and
// otherwise declares a Call.
// NOLINTBEGIN(bugprone-macro-parentheses): `call` is declared.
#define PCOMM_ENTER(call, state)             \
  PCOMM_RETURN_IF_ERROR(CheckHandle(state)); \
  Call call(*(state)->runtime)
// NOLINTEND(bugprone-macro-parentheses)

// Deletes a state under the lock, and frees the memory that it held. A forked
// child leaves its parent's states alone.
template <typename State>
void DeleteLocked(State* state) {
  if (state->runtime->inherited()) return;
  Call call(*state->runtime);
  call.Outlast(state->runtime);
  delete state;
  call->progress().Scrub();
}

inline CallSite SiteOf(const HandleState& owner, const GroupRef& group) {
  if (group.get() == nullptr || !IsProgramsOwn(group->kind())) return {};
  return {owner.runtime.get(), group.get()};
}

// Returns the rank of `group` and the tag that a key names.
MatchPattern PartnerOf(const GroupRecord& group, const MatchKey& key);

absl::Status CheckTarget(WaitTarget target);

// Fails if a wait set, a queue or a watcher has the waitable already.
absl::Status CheckUnwatched(const Waitable& waitable);

struct JobState : HandleState {
  static constexpr std::string_view kName = "Job";
};

struct GroupState : HandleState {
  static constexpr std::string_view kName = "Group";

  [[gnu::always_inline]] absl::StatusOr<int> JobRankOf(Rank member) const {
    return record->members().CheckedJobRankOf(member.value());
  }

  GroupRef record;
  std::atomic<bool> has_left_agreement = false;
  std::once_flag attached = {};
  std::shared_ptr<void> attachment = nullptr;
  // This repeats it, since even a call_once that has run costs many
  // instructions.
  std::atomic<void*> made_attachment = nullptr;
};

struct SenderState : HandleState {
  static constexpr std::string_view kName = "Sender";

  SendChannel channel;
};

struct ReceiverState : HandleState {
  static constexpr std::string_view kName = "Receiver";

  ReceiveChannel channel;
};

struct RegionState : HandleState {
  static constexpr std::string_view kName = "Region";

  Buffer buffer;
  RegionOrigin origin;
};

// Holds a receive that keeps its message for longer than one call.
struct HeldReceive : HandleState {
  GroupRef group;
  ReceiveRequest receive = {};
};

// A request's state comes from the engine's recycler, unless it has failed
// before it had a runtime.
struct RequestState : HandleState {
  static constexpr std::string_view kName = "Pending";

  RequestState() = default;
  RequestState(const HandleState& owner, GroupRecord& its_group,
               std::string_view its_verb)
      : HandleState(owner), group(its_group), verb(its_verb) {}

  // Makes the request into one of that kind.
  template <typename Kind>
  Kind& Become() {
    Kind& made = any.emplace<Kind>();
    request = &made;
    return made;
  }

  GroupRef group;
  // Errors name the operation by the verb and the key, as in "sending to rank 1
  // with tag 5".
  std::string_view verb;
  std::optional<MatchKey> key;
  Envelope envelope;  // It is set once a receive is seen to have ended well.

  std::variant<Request, SendRequest, ReceiveRequest, PutRequest, ToAllRequest>
      any;
  Request* request = &std::get<Request>(any);
};

// Returns a request that has ended with `status`, and belongs to no job.
Handle<RequestState> FailedRequest(absl::Status status);

// Returns a request in `group` that is yet to be started.
Handle<RequestState> NewRequest(const Call& call, const HandleState& owner,
                                GroupRecord& group, std::string_view verb);

// Points `receive` at the messages of `group` that match.
inline absl::Status AimReceive(ReceiveRequest& receive, GroupRecord& group,
                               const MatchPattern& pattern) {
  static_assert(MatchPattern::kAny == MatchKey::kAnyTag);
  receive.group = &group;
  receive.ends_with_group = true;
  receive.key = {MatchKey::MessagesOf(group.id()), MatchKey::kAnySource,
                 pattern.tag};
  if (pattern.source != MatchPattern::kAny) {
    PCOMM_ASSIGN_OR_RETURN(
        receive.key.peer,
        group.members().CheckedJobRankOf(static_cast<int>(pattern.source)));
  }
  return absl::OkStatus();
}

// Returns whether a receive that does not block has got its message without a
// request.
[[gnu::always_inline]] inline bool TakeIfItHasCome(const Call& call,
                                                   const GroupRecord& group,
                                                   const MatchPattern& pattern,
                                                   const Buffer& buffer,
                                                   Envelope& received) {
  if (pattern.source < 0 || pattern.source >= group.members().size())
    return false;
  const int source = static_cast<int>(pattern.source);
  Bypass bypass = {{MatchKey::MessagesOf(group.id()),
                    group.members().JobRankOf(source), pattern.tag},
                   buffer};
  if (!call->p2p().TakeIfItHasCome(bypass)) return false;
  received = bypass.EnvelopeFrom(Rank(source));
  return true;
}

// Returns the envelope of a matched receive whose elements have this size.
inline Envelope EnvelopeOfMatch(const ReceiveRequest& receive,
                                size_t element_size) {
  const MatchKey& key = receive.matched;
  return {Rank(receive.group->members().GroupRankOrNone(key.peer)),
          Tag(key.is_for_handler() ? 0 : static_cast<int>(key.tag)),
          receive.size / element_size};
}

// Hands the bounce buffer of a receive that has ended well to the program.
Delivery DeliverBounceBuffer(ReceiveRequest& receive,
                             const std::shared_ptr<Runtime>& runtime);

// Puts words like "rank 0, receiving from rank 1 with tag 5" before an error.
absl::Status InContextOfKey(const Runtime& runtime, std::string_view verb,
                            const MatchKey& key, const absl::Status& status);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_STATES_H_
