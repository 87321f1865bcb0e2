#include "pcomm/boot/pmi/client.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal::pmi {
namespace {

// Launchers read lines of this size. A value leaves room for the other fields.
constexpr size_t kMaxLine = 1024;
constexpr int kMaxValue = 640;

// Returns an empty text if the line lacks the field.
std::string_view FieldIn(std::string_view line, std::string_view name) {
  for (std::string_view field : absl::StrSplit(line, ' ')) {
    if (absl::ConsumePrefix(&field, name) && absl::ConsumePrefix(&field, "="))
      return field;
  }
  return "";
}

absl::Status Unexpected(std::string_view answer) {
  return absl::UnavailableError(
      absl::StrCat("the PMI launcher answered ", Quoted(answer)));
}

}  // namespace

absl::StatusOr<Client> Client::Connect(int inherited,
                                       const JoinDeadline& deadline) {
  // An MPI library in this process would close the original when it is done.
  PCOMM_ASSIGN_OR_RETURN(
      Descriptor socket,
      Descriptor::FromCall(fcntl(inherited, F_DUPFD_CLOEXEC, 3),
                           "use the socket that PMI_FD names"));
  Client client(std::move(socket));
  PCOMM_RETURN_IF_ERROR(client
                            .Ask("init pmi_version=1 pmi_subversion=1",
                                 "response_to_init", deadline)
                            .status());
  PCOMM_ASSIGN_OR_RETURN(std::string answer,
                         client.Ask("get_maxes", "maxes", deadline));
  // The limit counts a final zero, and base64 makes four letters of 3 bytes.
  int limit = 0;
  if (!absl::SimpleAtoi(FieldIn(answer, "vallen_max"), &limit) || limit < 5)
    return Unexpected(answer);
  client.max_value_size_ = size_t{3} * (std::min(limit - 1, kMaxValue) / 4);

  PCOMM_ASSIGN_OR_RETURN(answer,
                         client.Ask("get_my_kvsname", "my_kvsname", deadline));
  client.store_ = FieldIn(answer, "kvsname");
  PCOMM_ASSIGN_OR_RETURN(answer, client.Ask("get_appnum", "appnum", deadline));
  if (!absl::SimpleAtoi(FieldIn(answer, "appnum"), &client.application_number_))
    return Unexpected(answer);
  return client;
}

absl::Status Client::Put(std::string_view key, std::string_view bytes,
                         const JoinDeadline& deadline) {
  return Ask(absl::StrCat("put kvsname=", store_, " key=", key,
                          " value=", absl::WebSafeBase64Escape(bytes)),
             "put_result", deadline)
      .status();
}

absl::Status Client::Barrier(const JoinDeadline& deadline) {
  return Ask("barrier_in", "barrier_out", deadline).status();
}

absl::StatusOr<std::string> Client::Get(std::string_view key,
                                        const JoinDeadline& deadline) {
  PCOMM_ASSIGN_OR_RETURN(const std::string answer,
                         Ask(absl::StrCat("get kvsname=", store_, " key=", key),
                             "get_result", deadline));
  std::string bytes;
  if (!absl::WebSafeBase64Unescape(FieldIn(answer, "value"), &bytes))
    return Unexpected(answer);
  return bytes;
}

absl::Status Client::Finalize(const JoinDeadline& deadline) {
  return Ask("finalize", "finalize_ack", deadline).status();
}

absl::Status Client::Abort(int exit_code) {
  return Send(absl::StrCat("abort exitcode=", exit_code));
}

// The launcher has read all earlier lines, so the socket has room for this one.
absl::Status Client::Send(std::string_view command) {
  const std::string line = absl::StrCat("cmd=", command, "\n");
  if (send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL) !=
      std::ssize(line)) {
    return SystemError("write to the socket that PMI_FD names");
  }
  return absl::OkStatus();
}

// The launcher speaks only when it is asked, so nothing follows the line.
absl::StatusOr<std::string> Client::ReadLine(const JoinDeadline& deadline) {
  std::string line;
  while (!line.ends_with('\n')) {
    if (line.size() > 2 * kMaxLine) return Unexpected(line);
    pollfd watched = {socket_.get(), POLLIN, 0};
    PCOMM_RETURN_IF_ERROR(deadline.Poll({&watched, 1}));
    std::array<char, kMaxLine> part = {};
    const ssize_t size =
        recv(socket_.get(), part.data(), part.size(), MSG_DONTWAIT);
    if (size > 0) {
      line.append(part.data(), size);
    } else if (size == 0 || errno != EAGAIN) {
      return absl::UnavailableError("lost the PMI launcher");
    } else if (deadline.passed()) {
      return deadline.TimedOut(
          "timed out waiting for the PMI launcher, or for another rank to "
          "join");
    }
  }
  line.pop_back();
  return line;
}

absl::StatusOr<std::string> Client::Ask(std::string_view command,
                                        std::string_view expected,
                                        const JoinDeadline& deadline) {
  PCOMM_RETURN_IF_ERROR(Send(command));
  PCOMM_ASSIGN_OR_RETURN(std::string answer, ReadLine(deadline));
  const std::string_view code = FieldIn(answer, "rc");
  if (FieldIn(answer, "cmd") != expected || (!code.empty() && code != "0"))
    return Unexpected(answer);
  return answer;
}

}  // namespace pcomm::internal::pmi
