#include "pcomm/boot/launcher/connection.h"

#include <algorithm>
#include <variant>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"

namespace pcomm::internal::launcher {
namespace {

// The hub gets this long to say who is missing.
constexpr absl::Duration kAnswerTime = absl::Seconds(5);

}  // namespace

absl::Status Connection::AllGather(std::span<const std::byte> mine,
                                   std::span<std::byte> all) {
  if (mine.size() > kMaxShareSize) {
    return absl::InvalidArgumentError(
        absl::StrCat(hub_, " gathers at most ", kMaxShareSize,
                     " bytes a rank, not ", mine.size()));
  }
  // Any object may be read as chars.
  const Share share{{reinterpret_cast<const char*>(mine.data()), mine.size()}};
  PCOMM_ASSIGN_OR_RETURN(auto record, Ask(share, deadline_));
  if (!record.has_value()) {
    PCOMM_ASSIGN_OR_RETURN(record, Ask(GiveUp{}, JoinDeadline(kAnswerTime)));
  }
  if (record.has_value()) return Unpack(*record, all);
  return deadline_.TimedOut(absl::StrCat(hub_, " does not answer"));
}

absl::StatusOr<std::optional<std::string_view>> Connection::Ask(
    const Request& request, const JoinDeadline& deadline) {
  records_.Queue(ToWire(request));
  while (true) {
    // A hub that has gone may have said why, so reading comes before failing.
    const absl::Status written = records_.Write();
    auto record = records_.Read();
    if (record.ok() && record->has_value()) return record;
    PCOMM_RETURN_IF_ERROR(InContext(absl::StrCat("lost ", hub_),
                                    record.ok() ? written : record.status()));
    if (deadline.passed()) return std::nullopt;
    pollfd wanted{records_.socket().get(), POLLIN, 0};
    if (records_.has_backlog()) wanted.events |= POLLOUT;
    PCOMM_RETURN_IF_ERROR(deadline.Poll({&wanted, 1}));
  }
}

absl::Status Connection::Unpack(std::string_view record,
                                std::span<std::byte> all) const {
  const auto reply = FromWire<Reply>(record);
  if (!reply.has_value()) {
    return absl::DataLossError(absl::StrCat(hub_, " sent a malformed reply"));
  }
  if (const auto* refusal = std::get_if<Refusal>(&*reply)) {
    if (refusal->code == absl::StatusCode::kDeadlineExceeded) {
      return deadline_.TimedOut(refusal->message);
    }
    if (refusal->code == absl::StatusCode::kOk) {
      return absl::DataLossError(
          absl::StrCat(hub_, " refused without a cause"));
    }
    return absl::Status(refusal->code, refusal->message);
  }
  const std::string_view bytes = std::get<Gathered>(*reply).bytes;
  if (bytes.size() != all.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        hub_, " gathered ", bytes.size(), " bytes, not ", all.size()));
  }
  std::ranges::copy(std::as_bytes(std::span(bytes)), all.begin());
  return absl::OkStatus();
}

}  // namespace pcomm::internal::launcher
