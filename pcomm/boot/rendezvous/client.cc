#include "pcomm/boot/rendezvous/client.h"

#include <algorithm>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"
#include "pcomm/boot/rendezvous/protocol.h"

namespace pcomm::internal::rendezvous {
namespace {

constexpr absl::Duration kFirstPause = absl::Milliseconds(2);
constexpr absl::Duration kLongestPause = absl::Milliseconds(500);
// The kernel's own pauses between calls to a host that is down grow to a
// minute.
constexpr absl::Duration kPatience = absl::Seconds(10);

}  // namespace

absl::Status Client::AllGather(std::span<const std::byte> mine,
                               std::span<std::byte> all) {
  if (!connection_.has_value()) {
    PCOMM_ASSIGN_OR_RETURN(RecordSocket records, FindServer());
    attempts_.clear();
    connection_.emplace(std::move(records), "rank 0", deadline_);
  }
  return connection_->AllGather(mine, all);
}

absl::StatusOr<RecordSocket> Client::FindServer() {
  absl::Duration pause = kFirstPause;
  JoinDeadline next_call(absl::ZeroDuration());
  while (!deadline_.passed()) {
    if (next_call.passed()) {
      Dial();
      next_call = JoinDeadline(pause);
      pause = std::min(2 * pause, kLongestPause);
    }
    std::vector<pollfd> watched;
    watched.reserve(attempts_.size());
    for (const auto& [place, attempt] : attempts_) {
      watched.push_back({attempt.records.socket().get(), POLLIN, 0});
    }
    PCOMM_RETURN_IF_ERROR(deadline_.Poll(watched, next_call.left()));
    for (auto it = attempts_.begin(); it != attempts_.end();) {
      PCOMM_ASSIGN_OR_RETURN(const Progress progress, Advance(it->second));
      if (progress == Progress::kWelcomed) return std::move(it->second.records);
      it = progress == Progress::kFailed ? attempts_.erase(it) : std::next(it);
    }
  }
  return deadline_.TimedOut(
      absl::StrCat(DescribeMissing(plan_.rank, {0}), " at ",
                   Quoted(plan_.address), ", ", Describe(plan_.ports), " (",
                   last_refusal_.empty() ? last_failure_ : last_refusal_, ")"));
}

void Client::Dial() {
  // A name may come to exist only when rank 0's host does.
  const auto endpoints = Resolve(plan_.address);
  if (!endpoints.ok()) {
    last_failure_ = endpoints.status().message();
    return;
  }
  for (const Endpoint& endpoint : *endpoints) {
    for (int port = plan_.ports.first; port <= plan_.ports.last; ++port) {
      if (attempts_.contains({endpoint, port})) continue;
      absl::StatusOr<Descriptor> socket = StartConnecting(endpoint, port);
      if (!socket.ok()) {
        last_failure_ = socket.status().message();
        continue;
      }
      attempts_.emplace(std::pair(endpoint, port),
                        Attempt{RecordSocket(launcher::MaxReplySize(plan_.size),
                                             *std::move(socket)),
                                JoinDeadline(kPatience)});
    }
  }
}

absl::StatusOr<Client::Progress> Client::Advance(Attempt& attempt) {
  attempt.records.Write().IgnoreError();  // The read then fails too.
  const auto record = attempt.records.Read();
  if (!record.ok()) {
    last_failure_ = record.status().message();
    return Progress::kFailed;
  }
  if (!record->has_value()) {
    return attempt.greeted || !attempt.deadline.passed() ? Progress::kWaiting
                                                         : Progress::kFailed;
  }
  if (!attempt.greeted) {
    if (**record != kGreeting) {
      last_refusal_ = "another program, or another version of pcomm, answers";
      return Progress::kFailed;
    }
    attempt.greeted = true;
    const uint64_t waited = absl::ToInt64Microseconds(deadline_.elapsed());
    attempt.records.Queue(
        ToWire(Claim{plan_.job, static_cast<uint32_t>(plan_.size),
                     static_cast<uint32_t>(plan_.rank), waited, nonce_}));
    return Advance(attempt);
  }
  const auto verdict = FromWire<Verdict>(**record);
  if (!verdict.has_value()) return Progress::kFailed;
  const auto* refusal = std::get_if<launcher::Refusal>(&*verdict);
  if (refusal == nullptr) return Progress::kWelcomed;
  if (refusal->code == absl::StatusCode::kAlreadyExists) {
    return absl::AlreadyExistsError(refusal->message);
  }
  last_refusal_ = refusal->message;
  return Progress::kFailed;
}

}  // namespace pcomm::internal::rendezvous
