#include "pcomm/boot/launcher/client.h"

#include <cstdlib>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/local_socket.h"
#include "pcomm/base/record_socket.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"
#include "pcomm/boot/deadline.h"
#include "pcomm/boot/launcher/connection.h"
#include "pcomm/boot/launcher/protocol.h"

namespace pcomm::internal {
namespace {

absl::StatusOr<int> NumberFromEnvironment(const char* variable) {
  const char* value = std::getenv(variable);
  int number = 0;
  if (value == nullptr || !absl::SimpleAtoi(value, &number)) {
    return absl::InvalidArgumentError(
        absl::StrCat(launcher::kSocketVariable, " is set, so ", variable,
                     " must be a number, but it is ",
                     value == nullptr ? "unset" : Quoted(value)));
  }
  return number;
}

absl::StatusOr<Descriptor> Connect(std::string_view name,
                                   const JoinDeadline& deadline) {
  while (true) {
    auto socket = ConnectTo(name);
    if (!socket.ok()) {
      return InContext(absl::StrCat("the launcher that ",
                                    launcher::kSocketVariable, " names"),
                       socket.status());
    }
    if (socket->has_value()) return **std::move(socket);
    if (deadline.passed()) {
      return absl::DeadlineExceededError("the launcher accepts no connection");
    }
    // A full queue of a Unix socket cannot be polled for.
    absl::SleepFor(absl::Milliseconds(1));
  }
}

}  // namespace

absl::StatusOr<std::optional<Bootstrap>> BootstrapFromLauncher(
    absl::Duration join_timeout) {
  const char* name = std::getenv(launcher::kSocketVariable);
  if (name == nullptr || *name == '\0') return std::nullopt;
  PCOMM_ASSIGN_OR_RETURN(const int rank,
                         NumberFromEnvironment(launcher::kRankVariable));
  PCOMM_ASSIGN_OR_RETURN(const int size,
                         NumberFromEnvironment(launcher::kSizeVariable));
  if (rank < 0 || rank >= size) {
    return absl::InvalidArgumentError(
        absl::StrCat(launcher::kRankVariable, " is ", rank,
                     ", which is no rank of a job whose ",
                     launcher::kSizeVariable, " is ", size));
  }

  const JoinDeadline deadline(join_timeout);
  PCOMM_ASSIGN_OR_RETURN(Descriptor socket, Connect(name, deadline));
  RecordSocket records(launcher::MaxReplySize(size), std::move(socket));
  records.Queue(ToWire(launcher::Request(
      launcher::Hello{launcher::kVersion, static_cast<uint32_t>(rank)})));
  PCOMM_RETURN_IF_ERROR(InContext("lost the launcher", records.Write()));
  auto connection = std::make_shared<launcher::Connection>(
      std::move(records), "the launcher", deadline);
  return Bootstrap{.rank = rank,
                   .size = size,
                   .all_gather = [connection](std::span<const std::byte> mine,
                                              std::span<std::byte> all) {
                     return connection->AllGather(mine, all);
                   }};
}

absl::Status AnnounceAbortToLauncher() {
  const char* name = std::getenv(launcher::kSocketVariable);
  if (name == nullptr || *name == '\0') return absl::OkStatus();
  PCOMM_ASSIGN_OR_RETURN(const int rank,
                         NumberFromEnvironment(launcher::kRankVariable));
  PCOMM_ASSIGN_OR_RETURN(Descriptor socket,
                         Connect(name, JoinDeadline(absl::Seconds(1))));
  RecordSocket records(launcher::kMaxOverhead, std::move(socket));
  records.Queue(
      ToWire(launcher::Request(launcher::Abort{static_cast<uint32_t>(rank)})));
  return records.Write();
}

}  // namespace pcomm::internal
