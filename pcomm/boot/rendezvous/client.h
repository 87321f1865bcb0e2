#ifndef PCOMM_BOOT_RENDEZVOUS_CLIENT_H_
#define PCOMM_BOOT_RENDEZVOUS_CLIENT_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "pcomm/base/local_socket.h"
#include "pcomm/base/record_socket.h"
#include "pcomm/boot/deadline.h"
#include "pcomm/boot/launcher/connection.h"
#include "pcomm/boot/rendezvous/rendezvous.h"
#include "pcomm/boot/rendezvous/tcp.h"

namespace pcomm::internal::rendezvous {

// Runs protocol.h for every rank but 0. It calls all of the plan's
// addresses and ports at once, again and again, until one welcomes it.
class Client {
 public:
  Client(Plan plan, JoinDeadline deadline)
      : plan_(std::move(plan)), deadline_(deadline) {}

  absl::Status AllGather(std::span<const std::byte> mine,
                         std::span<std::byte> all);

 private:
  struct Attempt {
    RecordSocket records;
    JoinDeadline deadline;  // It bounds the wait for the greeting.
    bool greeted = false;
  };
  enum class Progress { kWaiting, kFailed, kWelcomed };

  absl::StatusOr<RecordSocket> FindServer();
  // Starts an attempt for each address and port that has none.
  void Dial();
  // An error ends the search.
  absl::StatusOr<Progress> Advance(Attempt& attempt);

  const Plan plan_;
  const JoinDeadline deadline_;
  const uint64_t nonce_ = RandomBits();
  std::map<std::pair<Endpoint, int>, Attempt> attempts_;
  // The error at the deadline quotes these, and prefers a server's own words.
  std::string last_failure_ = "nothing answers";
  std::string last_refusal_;
  std::optional<launcher::Connection> connection_;
};

}  // namespace pcomm::internal::rendezvous

#endif  // PCOMM_BOOT_RENDEZVOUS_CLIENT_H_
