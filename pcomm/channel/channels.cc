#include "pcomm/channel/channels.h"

#include <variant>

#include "absl/functional/overload.h"
#include "pcomm/channel/frames.h"

namespace pcomm::internal {

void Channels::On(int peer, const ChannelFrame& frame) {
  std::visit(
      absl::Overload(
          [&](const OpenFrame& open) { inbound.On(peer, open); },
          [&](const EndFrame& end) { inbound.On(peer, end); },
          [&](const MessageBellFrame& bell) {
            inbound.OnMessage(peer, bell.ring);
          },
          [&](const ProbeStartFrame& probe) { inbound.OnProbe(peer, probe); },
          [&](const ProbeEndFrame& probe) { inbound.OnProbe(peer, probe); },
          [&](const auto& for_sender) { outbound.On(peer, for_sender); }),
      frame);
}

}  // namespace pcomm::internal
