#include "pcomm/boot/rendezvous/host.h"

#include <algorithm>
#include <variant>

#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"
#include "pcomm/boot/rendezvous/tcp.h"

namespace pcomm::internal::rendezvous {
namespace {

using launcher::Refusal;

// Past it the oldest caller is dropped. If that was a rank, it calls again.
constexpr size_t kLobbySize = 256;
// This bound keeps a flood of callers from starving those already accepted.
constexpr int kAdmissionsPerTurn = 16;

// The record must be short enough to fit any socket's buffer. The next read
// of a broken connection fails too.
void Tell(RecordSocket& records, std::string_view record) {
  records.Queue(record);
  records.Write().IgnoreError();
}

Refusal TakenByALaterOne(uint32_t rank) {
  return {absl::StatusCode::kAlreadyExists,
          absl::StrCat("a process that began later also has RANK=", rank,
                       ", and takes this one's place")};
}

}  // namespace

absl::Status Host::AllGather(std::span<const std::byte> mine,
                             std::span<std::byte> all) {
  if (!complete_) PCOMM_RETURN_IF_ERROR(Open());
  absl::Status status = Collect();
  complete_ = true;
  listener_ = {};
  lobby_.clear();
  if (status.ok()) status = Distribute(mine, all);
  if (status.ok()) return status;
  const std::string refusal = ToWire(
      launcher::Reply(Refusal{status.code(), std::string(status.message())}));
  for (std::optional<Seat>& seat : seats_) {
    if (seat.has_value()) Tell(seat->records, refusal);
  }
  return absl::IsDeadlineExceeded(status) ? deadline_.TimedOut(status.message())
                                          : status;
}

absl::Status Host::Open() {
  for (int port = plan_.ports.first; port <= plan_.ports.last; ++port) {
    PCOMM_ASSIGN_OR_RETURN(listener_, Listen(plan_.address, port));
    if (listener_.valid()) return absl::OkStatus();
  }
  return absl::UnavailableError(
      absl::StrCat("another program has ", Describe(plan_.ports),
                   "; set PCOMM_PORT to a free one, on all ranks"));
}

absl::Status Host::Collect() {
  for (bool last_turn = false;;) {
    std::vector<int> missing;
    std::optional<int> quitter;
    for (int rank = 1; rank < plan_.size; ++rank) {
      std::optional<Seat>& seat = seats_[rank];
      if (complete_ && !seat.has_value()) {
        return absl::UnavailableError(
            absl::StrCat("rank ", rank, " dropped out while joining"));
      }
      if (!seat.has_value() || !seat->share.has_value()) {
        missing.push_back(rank);
      } else if (seat->gave_up) {
        quitter = rank;
      }
    }
    if (missing.empty()) return absl::OkStatus();
    if (last_turn || quitter.has_value()) {
      return absl::DeadlineExceededError(
          DescribeMissing(quitter.value_or(0), missing) + last_stranger_);
    }
    last_turn = deadline_.passed();
    PCOMM_RETURN_IF_ERROR(Serve());
  }
}

absl::Status Host::Serve() {
  std::vector<pollfd> watched = {{listener_.get(), POLLIN, 0}};
  std::vector<int> seated;
  for (int rank = 1; rank < plan_.size; ++rank) {
    if (!seats_[rank].has_value()) continue;
    seated.push_back(rank);
    watched.push_back({seats_[rank]->records.socket().get(), POLLIN, 0});
  }
  for (const RecordSocket& caller : lobby_) {
    watched.push_back({caller.socket().get(), POLLIN, 0});
  }
  PCOMM_RETURN_IF_ERROR(deadline_.Poll(watched));

  auto event = watched.begin() + 1;
  for (const int rank : seated) {
    if (event++->revents != 0 && !Hear(*seats_[rank])) seats_[rank].reset();
  }
  for (auto caller = lobby_.begin(); caller != lobby_.end();) {
    const bool stays = event++->revents == 0 || Hear(*caller);
    caller = stays ? std::next(caller) : lobby_.erase(caller);
  }
  return watched.front().revents == 0 ? absl::OkStatus() : Admit();
}

absl::Status Host::Admit() {
  for (int turn = 0; turn < kAdmissionsPerTurn; ++turn) {
    absl::StatusOr<Descriptor> socket = Accept(listener_);
    if (!socket.ok()) {
      // Descriptors have run out. Those just admitted may speak first.
      if (turn > 0) break;
      if (lobby_.empty()) return socket.status();
      lobby_.pop_front();
      break;
    }
    if (!socket->valid()) break;
    if (lobby_.size() == kLobbySize) lobby_.pop_front();
    Tell(lobby_.emplace_back(launcher::kMaxShareSize + launcher::kMaxOverhead,
                             *std::move(socket)),
         kGreeting);
  }
  return absl::OkStatus();
}

bool Host::Hear(RecordSocket& caller) {
  const auto record = caller.Read();
  if (!record.ok() || !record->has_value()) return record.ok();
  const std::optional<Claim> claim = FromWire<Claim>(**record);
  if (!claim.has_value()) return false;
  const absl::Duration began =
      deadline_.elapsed() -
      absl::Microseconds(static_cast<double>(claim->waited_microseconds));
  if (const std::optional<Refusal> refusal = Judge(*claim, began)) {
    Tell(caller, ToWire(Verdict(*refusal)));
    return false;
  }
  std::optional<Seat>& seat = seats_[claim->rank];
  if (seat.has_value()) {
    Tell(seat->records, ToWire(launcher::Reply(TakenByALaterOne(claim->rank))));
  }
  Tell(caller, ToWire(Verdict(Welcome{})));
  if (!Hear(seat.emplace(Seat{std::move(caller), began, claim->nonce}))) {
    seat.reset();
  }
  return false;
}

std::optional<Refusal> Host::Judge(const Claim& claim, absl::Duration began) {
  std::string difference;
  if (claim.job != plan_.job) {
    difference = "another PCOMM_JOB_ID, MASTER_PORT or TORCHELASTIC_RUN_ID";
  } else if (claim.size != seats_.size()) {
    difference = absl::StrCat("WORLD_SIZE=", claim.size, ", not ", plan_.size);
  } else if (claim.rank == 0 || claim.rank >= claim.size) {
    difference = "a RANK that is no guest's";
  } else {
    const std::optional<Seat>& seat = seats_[claim.rank];
    if (seat.has_value() && seat->nonce == claim.nonce) {
      return Refusal{absl::StatusCode::kAborted,
                     "rank 0 has seated another call of this rank"};
    }
    if (seat.has_value() && seat->began > began) {
      return TakenByALaterOne(claim.rank);
    }
    return std::nullopt;
  }
  const std::string reason = absl::StrCat("rank 0 turned away a rank ",
                                          claim.rank, " with ", difference);
  last_stranger_ = absl::StrCat(" (", reason, ")");
  return Refusal{absl::StatusCode::kFailedPrecondition, reason};
}

bool Host::Hear(Seat& seat) {
  // A round has a Share and a GiveUp, after the last round's late GiveUp.
  constexpr int kMostRecords = 3;
  for (int count = 0; count <= kMostRecords; ++count) {
    const auto record = seat.records.Read();
    if (!record.ok() || !record->has_value()) return record.ok();
    const auto request = FromWire<launcher::Request>(**record);
    if (!request.has_value()) return false;
    if (std::holds_alternative<launcher::GiveUp>(*request)) {
      seat.gave_up = seat.share.has_value();
      continue;
    }
    const auto* share = std::get_if<launcher::Share>(&*request);
    if (share == nullptr || seat.share.has_value()) return false;
    seat.share = share->bytes;
  }
  return false;
}

absl::Status Host::Distribute(std::span<const std::byte> mine,
                              std::span<std::byte> all) {
  auto next = std::ranges::copy(mine, all.begin()).out;
  for (int rank = 1; rank < plan_.size; ++rank) {
    const std::string share = *std::exchange(seats_[rank]->share, {});
    seats_[rank]->gave_up = false;
    if (share.size() != mine.size()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "rank 0 shares ", mine.size(), " bytes while joining, but rank ",
          rank, " ", share.size()));
    }
    next = std::ranges::copy(std::as_bytes(std::span(share)), next).out;
  }
  // Any object may be read as chars.
  const std::string reply = ToWire(launcher::Reply(launcher::Gathered{
      {reinterpret_cast<const char*>(all.data()), all.size()}}));
  // Ranks are served in turn, so that there are never thousands of copies.
  for (int rank = 1; rank < plan_.size; ++rank) {
    RecordSocket& records = seats_[rank]->records;
    records.Queue(reply);
    // A rank that has gone is noticed in the next round, or as a dead peer.
    while (records.Write().ok() && records.has_backlog()) {
      if (deadline_.passed()) {
        return absl::DeadlineExceededError(DescribeMissing(0, {rank}));
      }
      pollfd writable = {records.socket().get(), POLLOUT, 0};
      PCOMM_RETURN_IF_ERROR(deadline_.Poll({&writable, 1}));
    }
  }
  return absl::OkStatus();
}

}  // namespace pcomm::internal::rendezvous
