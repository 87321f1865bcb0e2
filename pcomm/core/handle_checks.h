// What the files behind handles.h share.

#ifndef PCOMM_CORE_HANDLE_CHECKS_H_
#define PCOMM_CORE_HANDLE_CHECKS_H_

#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handles.h"
#include "pcomm/runtime/engine.h"

namespace pcomm::internal {

inline absl::Status CheckGroup(const GroupState* group) {
  if (group == nullptr) return MovedFromError("Group");
  return group->engine->CheckNotInherited();
}

inline absl::Status CheckName(std::string_view of, std::string_view name) {
  if (!name.empty() && name.size() <= kMaxNameSize) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a ", of, "'s name must have 1 to ", kMaxNameSize,
                   " bytes, but this one has ", name.size()));
}

inline absl::Status CheckUnwatched(const Waitable& waitable) {
  if (waitable.observer() == nullptr) return absl::OkStatus();
  return absl::AlreadyExistsError(
      "it is already in a WaitSet; remove it first");
}

// A TryReceive under the lock. Sets `place` to the sender's.
absl::StatusOr<std::optional<Delivery>> TakeLocked(ReceiveChannel& channel,
                                                   Call& call, int& group_rank);

// OpenSender, for a part of a multicast channel. `coding` stands for what
// `options` says of compression.
absl::StatusOr<Handle<SendChannel>> OpenSender(
    GroupState& group, int group_rank, std::string_view name, MessageType type,
    const ChannelOptions& options, const Coding& coding,
    const RingExtras& extras);

// Call when a channel, a loan or a message lets go of `ring`, with the number
// of loans or messages that are still `out`. The last to let go frees it.
template <typename Ring, typename Table>
void LetGo(Ring& ring, uint32_t out, Table& table, Call& call) {
  if (ring.user().channel != nullptr || out > 0) return;
  if (ring.user().engine != nullptr) {
    call.Outlast(std::move(ring.user().engine));
  }
  table.Collect(ring);
}

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_HANDLE_CHECKS_H_
