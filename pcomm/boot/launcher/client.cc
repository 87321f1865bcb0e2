#include "pcomm/boot/launcher/client.h"

#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/local_socket.h"
#include "pcomm/base/record_socket.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"
#include "pcomm/boot/launcher/protocol.h"

namespace pcomm::internal {
namespace {

// How long the launcher gets to say who is missing.
constexpr absl::Duration kAnswerTime = absl::Seconds(5);

// A moment, on a clock that nobody sets.
absl::Duration Now() {
  return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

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
                                   absl::Duration deadline) {
  while (true) {
    auto socket = ConnectTo(name);
    if (!socket.ok()) {
      return InContext(absl::StrCat("the launcher that ",
                                    launcher::kSocketVariable, " names"),
                       socket.status());
    }
    if (socket->has_value()) return **std::move(socket);
    if (Now() >= deadline) {
      return absl::DeadlineExceededError("the launcher accepts no connection");
    }
    // A full queue of a Unix socket cannot be polled for.
    absl::SleepFor(absl::Milliseconds(1));
  }
}

class Connection {
 public:
  Connection(Descriptor socket, int size, absl::Duration timeout,
             absl::Duration deadline)
      : records_(size * launcher::kMaxShareSize + launcher::kMaxOverhead,
                 std::move(socket)),
        timeout_(timeout),
        deadline_(deadline) {}

  absl::Status Send(const launcher::Request& request) {
    records_.Queue(ToWire(request));
    return InContext("lost the launcher", records_.Write());
  }

  absl::Status AllGather(std::span<const std::byte> mine,
                         std::span<std::byte> all) {
    if (mine.size() > launcher::kMaxShareSize) {
      return absl::InvalidArgumentError(
          absl::StrCat("the launcher gathers at most ", launcher::kMaxShareSize,
                       " bytes a rank, not ", mine.size()));
    }
    // Any object may be read as chars.
    PCOMM_RETURN_IF_ERROR(Send(launcher::Share{
        {reinterpret_cast<const char*>(mine.data()), mine.size()}}));
    PCOMM_ASSIGN_OR_RETURN(auto record, Await(deadline_));
    if (!record.has_value()) {
      PCOMM_RETURN_IF_ERROR(Send(launcher::GiveUp{}));
      PCOMM_ASSIGN_OR_RETURN(record, Await(Now() + kAnswerTime));
    }
    if (!record.has_value()) return TimedOut("the launcher does not answer");
    return Unpack(*record, all);
  }

 private:
  // The next record, or nothing at the deadline.
  absl::StatusOr<std::optional<std::string_view>> Await(
      absl::Duration deadline) {
    while (true) {
      PCOMM_RETURN_IF_ERROR(InContext("lost the launcher", records_.Write()));
      auto record = records_.Read();
      if (!record.ok()) return InContext("lost the launcher", record.status());
      const absl::Duration left = deadline - Now();
      if (record->has_value() || left <= absl::ZeroDuration()) return record;
      pollfd wanted{records_.socket().get(), POLLIN, 0};
      if (records_.has_backlog()) wanted.events |= POLLOUT;
      const timespec limit = absl::ToTimespec(std::min(left, absl::Hours(1)));
      if (ppoll(&wanted, 1, &limit, nullptr) < 0 && errno != EINTR) {
        return SystemError("wait for the launcher");
      }
    }
  }

  absl::Status Unpack(std::string_view record, std::span<std::byte> all) const {
    const auto reply = FromWire<launcher::Reply>(record);
    if (!reply.has_value()) {
      return absl::DataLossError("the launcher sent a malformed reply");
    }
    if (const auto* refusal = std::get_if<launcher::Refusal>(&*reply)) {
      if (refusal->code == absl::StatusCode::kDeadlineExceeded) {
        return TimedOut(refusal->message);
      }
      if (refusal->code == absl::StatusCode::kOk) {
        return absl::DataLossError("the launcher refused without a cause");
      }
      return absl::Status(refusal->code, refusal->message);
    }
    const std::string_view bytes = std::get<launcher::Gathered>(*reply).bytes;
    if (bytes.size() != all.size()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the launcher gathered ", bytes.size(), " bytes, not ", all.size()));
    }
    std::ranges::copy(std::as_bytes(std::span(bytes)), all.begin());
    return absl::OkStatus();
  }

  absl::Status TimedOut(std::string_view reason) const {
    return absl::DeadlineExceededError(
        absl::StrCat(reason, "; the limit is ", absl::FormatDuration(timeout_),
                     " (PCOMM_JOIN_TIMEOUT)"));
  }

  RecordSocket records_;
  absl::Duration timeout_;
  absl::Duration deadline_;
};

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
                     ", which is no rank of a job "
                     "whose ",
                     launcher::kSizeVariable, " is ", size));
  }

  const absl::Duration deadline = Now() + join_timeout;
  PCOMM_ASSIGN_OR_RETURN(Descriptor socket, Connect(name, deadline));
  auto connection = std::make_shared<Connection>(std::move(socket), size,
                                                 join_timeout, deadline);
  PCOMM_RETURN_IF_ERROR(connection->Send(
      launcher::Hello{launcher::kVersion, static_cast<uint32_t>(rank)}));
  return Bootstrap{.rank = rank,
                   .size = size,
                   .all_gather = [connection](std::span<const std::byte> mine,
                                              std::span<std::byte> all) {
                     return connection->AllGather(mine, all);
                   }};
}

}  // namespace pcomm::internal
