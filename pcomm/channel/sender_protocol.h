// This is the state machine of a ring's sender in frames.h. It does no I/O:
// each event returns what the caller has to do.
//
//               Grant                Release
//   requested --------->  granted ------------>  concluded
//       |                    |                       ^
//       +--------------------+-----------------------+
//         Refuse (before Grant), or the peer's loss
//
// Beside that, the stream of messages goes from open to ending to ended. It is
// ending once no more may be sent, and ended once End is on its way. On a ring
// that is not shared, End has to wait for Grant, behind the staged messages.

#ifndef PCOMM_CHANNEL_SENDER_PROTOCOL_H_
#define PCOMM_CHANNEL_SENDER_PROTOCOL_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "pcomm/channel/frames.h"

namespace pcomm::internal {

class SenderProtocol {
 public:
  struct Actions {
    bool send_end = false;
    // Unless this is empty, the peer has broken the protocol in that way.
    std::string_view offence = {};
  };

  // A ring `is_shared` if both ends use the same memory.
  explicit SenderProtocol(bool is_shared) : is_shared_(is_shared) {}

  // Events. Where they ask for it, `sent` counts the ring's messages so far.

  // The sender sends no more. Only the first call counts.
  Actions End(Ending ending);

  // The sender cannot go on, and `received` of its messages have arrived.
  Actions Fail(const absl::Status& cause, uint64_t sent, uint64_t received);

  Actions OnGrant();
  Actions OnRefuse(const absl::Status& cause, uint64_t sent);
  Actions OnStop(const absl::Status& cause, uint64_t sent, uint64_t received);
  Actions OnRelease();
  void OnLost(const absl::Status& cause, uint64_t sent, uint64_t received);

  // State.

  bool granted() const { return granted_; }
  bool concluded() const { return conclusion_ != Conclusion::kNone; }

  // Returns whether the peer has said that it no longer uses the memory.
  bool released() const { return conclusion_ == Conclusion::kReleased; }

  // Returns why no more may be sent, or nothing while the stream is open.
  const std::optional<Ending>& ending() const { return ending_; }
  bool owes_end() const { return ending_ && !end_sent_ && !concluded(); }

  // Returns OK, or why the peer takes no more.
  const absl::Status& failure() const { return failure_; }

  // After a failure, returns how many messages the receiver got.
  uint64_t received() const { return received_; }

  // Returns whether messages were neither received nor turned down by a
  // receiver that closed.
  bool has_lost_messages() const { return has_lost_messages_; }

 private:
  enum class Conclusion : uint8_t { kNone, kReleased, kPeerLost };

  Actions SendEndIfDue();

  absl::Status failure_;
  uint64_t received_ = 0;
  std::optional<Ending> ending_;
  Conclusion conclusion_ = Conclusion::kNone;
  bool is_shared_;
  bool granted_ = false;
  bool end_sent_ = false;
  bool has_lost_messages_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_SENDER_PROTOCOL_H_
