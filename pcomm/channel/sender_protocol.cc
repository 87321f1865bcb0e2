#include "pcomm/channel/sender_protocol.h"

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/assertion.h"
#include "pcomm/channel/frames.h"

namespace pcomm::internal {

SenderProtocol::Actions SenderProtocol::SendEndIfDue() {
  if (!owes_end() || !(is_shared_ || granted_)) return {};
  end_sent_ = true;
  return {.send_end = true};
}

SenderProtocol::Actions SenderProtocol::End(Ending ending) {
  if (!ending_) ending_ = ending;
  return SendEndIfDue();
}

SenderProtocol::Actions SenderProtocol::Fail(const absl::Status& cause,
                                             uint64_t sent, uint64_t received) {
  PCOMM_ASSERT(!cause.ok());
  if (!failure_.ok()) return {};
  received_ = std::min(received, sent);
  has_lost_messages_ = received_ < sent;
  failure_ = cause;
  if (has_lost_messages_) {
    failure_ = absl::Status(
        cause.code(),
        absl::StrCat(cause.message(), "; ", sent - received_,
                     " of the messages sent did not reach the receiver"));
  }
  return End(Ending::kDropped);
}

SenderProtocol::Actions SenderProtocol::OnGrant() {
  if (granted_ || concluded()) return {.offence = "a second grant"};
  granted_ = true;
  return SendEndIfDue();
}

SenderProtocol::Actions SenderProtocol::OnRefuse(const absl::Status& cause,
                                                 uint64_t sent) {
  if (granted_) return {.offence = "a refusal after a grant"};
  conclusion_ = Conclusion::kReleased;
  return Fail(cause, sent, /*received=*/0);
}

SenderProtocol::Actions SenderProtocol::OnStop(const absl::Status& cause,
                                               uint64_t sent,
                                               uint64_t received) {
  const Actions actions = Fail(cause, sent, received);
  // Unavailable says that there never was a receiver to turn the messages down.
  if (!absl::IsUnavailable(cause)) has_lost_messages_ = false;
  return actions;
}

SenderProtocol::Actions SenderProtocol::OnRelease() {
  if (!end_sent_) return {.offence = "a release before the end"};
  conclusion_ = Conclusion::kReleased;
  return {};
}

void SenderProtocol::OnLost(const absl::Status& cause, uint64_t sent,
                            uint64_t received) {
  if (concluded()) return;
  conclusion_ = Conclusion::kPeerLost;
  Fail(cause, sent, received);
}

}  // namespace pcomm::internal
