// This is the untyped half of the channels in pcomm/multicast.h, which has the
// contracts. It follows the rules of core/handle.h.

#ifndef PCOMM_MULTICAST_MULTICAST_H_
#define PCOMM_MULTICAST_MULTICAST_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/receiver.h"
#include "pcomm/core/sender.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::internal {

struct GroupState;
struct MulticastReceiverState;
struct MulticastSenderState;
void Drop(MulticastSenderState* sender);
void Drop(MulticastReceiverState* receiver);

absl::StatusOr<Handle<MulticastSenderState>> OpenMulticastSender(
    GroupState* group, std::string_view name, MessageType type,
    const ChannelOptions& options);

absl::StatusOr<RawLoan> Reserve(MulticastSenderState* sender,
                                const Deadline& deadline);
absl::Status Flush(MulticastSenderState* sender, const Deadline& deadline);
absl::Status Close(Handle<MulticastSenderState> sender);

absl::StatusOr<Handle<MulticastReceiverState>> OpenMulticastReceiver(
    GroupState* group, Rank root, std::string_view name, MessageType type);

absl::StatusOr<RawMessage> Receive(MulticastReceiverState* receiver,
                                   const Deadline& deadline);
absl::Status Close(Handle<MulticastReceiverState> receiver);
WaitTarget WaitTargetOf(MulticastReceiverState* receiver);

}  // namespace pcomm::internal

#endif  // PCOMM_MULTICAST_MULTICAST_H_
