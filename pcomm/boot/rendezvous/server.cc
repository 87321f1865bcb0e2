#include "pcomm/boot/rendezvous/server.h"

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
constexpr size_t kMostPending = 256;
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

absl::Status Server::AllGather(std::span<const std::byte> mine,
                               std::span<std::byte> all) {
  if (!complete_) PCOMM_RETURN_IF_ERROR(Open());
  absl::Status status = Collect();
  complete_ = true;
  listener_ = {};
  pending_.clear();
  if (status.ok()) status = Distribute(mine, all);
  if (status.ok()) return status;
  const std::string refusal = ToWire(
      launcher::Reply(Refusal{status.code(), std::string(status.message())}));
  for (std::optional<Member>& member : members_) {
    if (member.has_value()) Tell(member->records, refusal);
  }
  return absl::IsDeadlineExceeded(status) ? deadline_.TimedOut(status.message())
                                          : status;
}

absl::Status Server::Open() {
  for (int port = plan_.ports.first; port <= plan_.ports.last; ++port) {
    PCOMM_ASSIGN_OR_RETURN(listener_, Listen(plan_.address, port));
    if (listener_.valid()) return absl::OkStatus();
  }
  return absl::UnavailableError(
      absl::StrCat("another program has ", Describe(plan_.ports),
                   "; set PCOMM_PORT to a free one, on all ranks"));
}

absl::Status Server::Collect() {
  for (bool last_turn = false;;) {
    std::vector<int> missing;
    std::optional<int> quitter;
    for (int rank = 1; rank < plan_.size; ++rank) {
      std::optional<Member>& member = members_[rank];
      if (complete_ && !member.has_value()) {
        return absl::UnavailableError(
            absl::StrCat("rank ", rank, " dropped out while joining"));
      }
      if (!member.has_value() || !member->share.has_value()) {
        missing.push_back(rank);
      } else if (member->gave_up) {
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

absl::Status Server::Serve() {
  std::vector<pollfd> watched = {{listener_.get(), POLLIN, 0}};
  std::vector<int> admitted;
  for (int rank = 1; rank < plan_.size; ++rank) {
    if (!members_[rank].has_value()) continue;
    admitted.push_back(rank);
    watched.push_back({members_[rank]->records.socket().get(), POLLIN, 0});
  }
  for (const RecordSocket& caller : pending_) {
    watched.push_back({caller.socket().get(), POLLIN, 0});
  }
  PCOMM_RETURN_IF_ERROR(deadline_.Poll(watched));

  auto event = watched.begin() + 1;
  for (const int rank : admitted) {
    if (event++->revents != 0 && !Hear(*members_[rank])) members_[rank].reset();
  }
  for (auto caller = pending_.begin(); caller != pending_.end();) {
    const bool stays = event++->revents == 0 || Hear(*caller);
    caller = stays ? std::next(caller) : pending_.erase(caller);
  }
  return watched.front().revents == 0 ? absl::OkStatus() : Admit();
}

absl::Status Server::Admit() {
  for (int turn = 0; turn < kAdmissionsPerTurn; ++turn) {
    absl::StatusOr<Descriptor> socket = Accept(listener_);
    if (!socket.ok()) {
      // Descriptors have run out. Those just admitted may speak first.
      if (turn > 0) break;
      if (pending_.empty()) return socket.status();
      pending_.pop_front();
      break;
    }
    if (!socket->valid()) break;
    if (pending_.size() == kMostPending) pending_.pop_front();
    Tell(pending_.emplace_back(launcher::kMaxShareSize + launcher::kMaxOverhead,
                               *std::move(socket)),
         kGreeting);
  }
  return absl::OkStatus();
}

bool Server::Hear(RecordSocket& caller) {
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
  std::optional<Member>& member = members_[claim->rank];
  if (member.has_value()) {
    Tell(member->records,
         ToWire(launcher::Reply(TakenByALaterOne(claim->rank))));
  }
  Tell(caller, ToWire(Verdict(Welcome{})));
  if (!Hear(member.emplace(Member{std::move(caller), began, claim->nonce}))) {
    member.reset();
  }
  return false;
}

std::optional<Refusal> Server::Judge(const Claim& claim, absl::Duration began) {
  std::string difference;
  if (claim.job != plan_.job) {
    difference = "another PCOMM_JOB_ID, MASTER_PORT or TORCHELASTIC_RUN_ID";
  } else if (claim.size != members_.size()) {
    difference = absl::StrCat("WORLD_SIZE=", claim.size, ", not ", plan_.size);
  } else if (claim.rank == 0 || claim.rank >= claim.size) {
    difference = "a RANK that is no client's";
  } else {
    const std::optional<Member>& member = members_[claim.rank];
    if (member.has_value() && member->nonce == claim.nonce) {
      return Refusal{absl::StatusCode::kAborted,
                     "rank 0 has admitted another call of this rank"};
    }
    if (member.has_value() && member->began > began) {
      return TakenByALaterOne(claim.rank);
    }
    return std::nullopt;
  }
  const std::string reason = absl::StrCat("rank 0 turned away a rank ",
                                          claim.rank, " with ", difference);
  last_stranger_ = absl::StrCat(" (", reason, ")");
  return Refusal{absl::StatusCode::kFailedPrecondition, reason};
}

bool Server::Hear(Member& member) {
  // A round has a Share and a GiveUp, after the last round's late GiveUp.
  constexpr int kMostRecords = 3;
  for (int count = 0; count <= kMostRecords; ++count) {
    const auto record = member.records.Read();
    if (!record.ok() || !record->has_value()) return record.ok();
    const auto request = FromWire<launcher::Request>(**record);
    if (!request.has_value()) return false;
    if (std::holds_alternative<launcher::GiveUp>(*request)) {
      member.gave_up = member.share.has_value();
      continue;
    }
    const auto* share = std::get_if<launcher::Share>(&*request);
    if (share == nullptr || member.share.has_value()) return false;
    member.share = share->bytes;
  }
  return false;
}

absl::Status Server::Distribute(std::span<const std::byte> mine,
                                std::span<std::byte> all) {
  auto next = std::ranges::copy(mine, all.begin()).out;
  for (int rank = 1; rank < plan_.size; ++rank) {
    const std::string share = *std::exchange(members_[rank]->share, {});
    members_[rank]->gave_up = false;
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
    RecordSocket& records = members_[rank]->records;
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
