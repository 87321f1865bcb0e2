#include "pcomm/boot/launcher/server.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "pcomm/base/local_socket.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"
#include "pcomm/boot/deadline.h"

namespace pcomm::internal::launcher {

Server::Server(int size, std::vector<Descriptor> listeners)
    : ranks_(size), listeners_(std::move(listeners)) {}

void Server::Watch(std::vector<pollfd>& watched) const {
  for (const Descriptor& listener : listeners_) {
    watched.push_back({listener.get(), POLLIN, 0});
  }
  for (const Connection& connection : connections_) {
    watched.push_back({connection.records.socket().get(), POLLIN, 0});
    if (connection.records.has_backlog()) watched.back().events |= POLLOUT;
  }
}

absl::Status Server::Serve() {
  // Accepting comes first: a rank's earlier connection has then had its Hello
  // by the time that a later one is read, and its joins count in order.
  for (const Descriptor& listener : listeners_) {
    while (true) {
      PCOMM_ASSIGN_OR_RETURN(auto socket, AcceptFrom(listener));
      if (!socket.has_value()) break;
      connections_.push_back(
          {RecordSocket(kMaxShareSize + kMaxOverhead, *std::move(socket))});
    }
  }
  for (auto it = connections_.begin(); it != connections_.end();) {
    if (ReadFrom(*it)) {
      ++it;
      continue;
    }
    if (it->rank.has_value()) joins_.at(it->join).members[*it->rank] = nullptr;
    it = connections_.erase(it);
  }
  for (auto it = joins_.begin(); it != joins_.end();) {
    Settle(it->first, it->second);
    it = IsOver(it->first, it->second) ? joins_.erase(it) : std::next(it);
  }
  for (Connection& connection : connections_) {
    // The next read of a broken connection fails too.
    connection.records.Write().IgnoreError();
  }
  return absl::OkStatus();
}

void Server::RankEnded(int rank, std::string cause) {
  ranks_[rank].end = std::move(cause);
}

bool Server::ReadFrom(Connection& connection) {
  while (true) {
    const auto record = connection.records.Read();
    if (!record.ok()) return false;
    if (!record->has_value()) return true;
    if (!Handle(connection, **record)) return false;
  }
}

bool Server::Handle(Connection& connection, std::string_view record) {
  const auto request = FromWire<Request>(record);
  if (!request.has_value()) return false;
  if (const auto* hello = std::get_if<Hello>(&*request)) {
    return !connection.rank.has_value() && Admit(connection, *hello);
  }
  if (const auto* abort = std::get_if<Abort>(&*request)) {
    if (abort->rank < ranks_.size()) ranks_[abort->rank].aborted = true;
    return false;
  }
  // After a refused Hello the connection stays, so that the rank reads why.
  if (!connection.rank.has_value()) {
    return connection.records.bytes_queued() > 0;
  }
  if (const auto* share = std::get_if<Share>(&*request)) {
    if (connection.share.has_value()) return false;
    connection.share = share->bytes;
    return true;
  }

  Join& join = joins_.at(connection.join);
  if (!connection.share.has_value() || join.refusal.has_value()) return true;
  std::vector<int> missing;
  for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
    const Connection* member = join.members[rank];
    if (member == nullptr || !member->share.has_value())
      missing.push_back(rank);
  }
  if (!missing.empty()) {
    join.refusal = {absl::StatusCode::kDeadlineExceeded,
                    DescribeMissing(*connection.rank, missing)};
  }
  return true;
}

bool Server::Admit(Connection& connection, const Hello& hello) {
  std::string fault;
  if (hello.version != kVersion) {
    fault = absl::StrCat("this program speaks version ", hello.version,
                         " of the launcher's protocol, and the launcher ",
                         kVersion, "; build both from one release of pcomm");
  } else if (hello.rank >= ranks_.size()) {
    fault = absl::StrCat("the launcher started no rank ", hello.rank,
                         "; leave ", kRankVariable, " as it set it");
  }
  if (!fault.empty()) {
    connection.records.Queue(
        ToWire(Reply(Refusal{absl::StatusCode::kFailedPrecondition, fault})));
    return true;
  }
  connection.rank = static_cast<int>(hello.rank);
  connection.join = ranks_[hello.rank].joins_begun++;
  Join& join = joins_[connection.join];
  join.members.resize(ranks_.size());
  join.members[hello.rank] = &connection;
  return true;
}

void Server::Settle(int number, Join& join) {
  const auto waits = [](const Connection* member) {
    return member != nullptr && member->share.has_value();
  };
  if (std::ranges::none_of(join.members, waits)) return;
  if (!join.refusal.has_value()) join.refusal = ReasonToRefuse(number, join);

  std::string reply;
  if (join.refusal.has_value()) {
    reply = ToWire(Reply(*join.refusal));
  } else if (std::ranges::all_of(join.members, waits)) {
    std::string all;
    for (const Connection* member : join.members) all += *member->share;
    reply = ToWire(Reply(Gathered{all}));
  } else {
    return;
  }
  for (Connection* member : join.members) {
    if (!waits(member)) continue;
    member->records.Queue(reply);
    member->share.reset();
  }
}

std::optional<Refusal> Server::ReasonToRefuse(int number, const Join& join) {
  std::optional<int> sharer;
  for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
    RankState& state = ranks_[rank];
    const Connection* member = join.members[rank];
    const bool begun = state.joins_begun > number;
    if (state.end.has_value()) {
      state.deserted |= !begun;
      return Refusal{
          absl::StatusCode::kUnavailable,
          absl::StrCat("rank ", rank, " ", *state.end,
                       begun ? " while joining" : " before joining")};
    }
    if (begun && member == nullptr) {
      return Refusal{absl::StatusCode::kUnavailable,
                     absl::StrCat("rank ", rank, " dropped out while joining")};
    }
    if (member == nullptr || !member->share.has_value()) continue;
    if (!sharer.has_value()) sharer = rank;
    if (const size_t size = join.members[*sharer]->share->size();
        member->share->size() != size) {
      return Refusal{absl::StatusCode::kInvalidArgument,
                     absl::StrCat("rank ", *sharer, " shares ", size,
                                  " bytes while joining, but rank ", rank, " ",
                                  member->share->size())};
    }
  }
  return std::nullopt;
}

bool Server::IsOver(int number, const Join& join) const {
  return std::ranges::count(join.members, nullptr) ==
             std::ssize(join.members) &&
         std::ranges::all_of(ranks_, [&](const RankState& rank) {
           return rank.joins_begun > number;
         });
}

}  // namespace pcomm::internal::launcher
