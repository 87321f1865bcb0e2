// As handles.h, for multicast channels.

#ifndef PCOMM_CORE_MULTICAST_HANDLES_H_
#define PCOMM_CORE_MULTICAST_HANDLES_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/core/handles.h"
#include "pcomm/datatype/message_type.h"
#include "pcomm/ring/port.h"

namespace pcomm::internal {

absl::StatusOr<Handle<Multicaster>> OpenMulticaster(
    GroupState* group, std::string_view name, MessageType type,
    const ChannelOptions& options);
// Leaves `port` as it is if no slot is free.
absl::Status Reserve(Multicaster* sender, const WaitOptions* wait,
                     WriterPort*& port, uint32_t& slot);
absl::Status Flush(Multicaster* sender, const WaitOptions& wait);
absl::Status Close(Handle<Multicaster> sender);

absl::StatusOr<Handle<Listener>> OpenListener(GroupState* group, int root,
                                              std::string_view name,
                                              MessageType type);
// Leaves `delivery` as it is if no message has come.
absl::Status Receive(Listener* receiver, const WaitOptions* wait,
                     Delivery& delivery);
absl::Status Close(Handle<Listener> receiver);
Member AsMember(Listener* receiver);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_MULTICAST_HANDLES_H_
