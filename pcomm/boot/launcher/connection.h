#ifndef PCOMM_BOOT_LAUNCHER_CONNECTION_H_
#define PCOMM_BOOT_LAUNCHER_CONNECTION_H_

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "pcomm/base/record_socket.h"
#include "pcomm/boot/deadline.h"
#include "pcomm/boot/launcher/protocol.h"

namespace pcomm::internal::launcher {

// Returns the size of the longest Reply in a job of `size` ranks.
constexpr size_t MaxReplySize(int size) {
  return size * kMaxShareSize + kMaxOverhead;
}

// Runs a rank's side of the rounds in protocol.h, once it has said who it is.
class Connection {
 public:
  // `hub` is a constant that names the other side in errors.
  Connection(RecordSocket records, std::string_view hub, JoinDeadline deadline)
      : records_(std::move(records)), hub_(hub), deadline_(deadline) {}

  // Implements Bootstrap::all_gather, for up to kMaxShareSize bytes a rank.
  absl::Status AllGather(std::span<const std::byte> mine,
                         std::span<std::byte> all);

 private:
  // Sends `request`. Returns the next record, or nothing at the deadline.
  absl::StatusOr<std::optional<std::string_view>> Ask(
      const Request& request, const JoinDeadline& deadline);
  absl::Status Unpack(std::string_view record, std::span<std::byte> all) const;

  RecordSocket records_;
  std::string_view hub_;
  JoinDeadline deadline_;
};

}  // namespace pcomm::internal::launcher

#endif  // PCOMM_BOOT_LAUNCHER_CONNECTION_H_
