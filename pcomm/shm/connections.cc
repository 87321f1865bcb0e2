#include "pcomm/shm/connections.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <variant>

#include "absl/algorithm/container.h"
#include "absl/functional/overload.h"
#include "absl/memory/memory.h"
#include "pcomm/base/local_socket.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"

namespace pcomm::internal {
namespace {

// Every connection begins with a Hello, which brings the status page and a
// pidfd.
struct Hello {
  uint64_t job_secret;
  int32_t rank;
  uint8_t with_process;
  static auto Fields(auto& s) {
    return std::tie(s.job_secret, s.rank, s.with_process);
  }
};
struct Payload {
  std::string_view bytes;
  uint8_t with_descriptor;
  static auto Fields(auto& s) { return std::tie(s.bytes, s.with_descriptor); }
};
struct Fin {
  static auto Fields(auto& /*s*/) { return std::tie(); }
};
using Record = std::variant<Hello, Payload, Fin>;

constexpr size_t kMaxRecordSize = kMaxFrameSize + 64;
constexpr Nanos kRetryInterval = std::chrono::milliseconds(5);

// These bound one Advance, or a peer that never stops writing would keep the
// job's lock held.
constexpr int kMostRecordsPerTurn = 1024;
constexpr int kMostRoundsPerPoll = 16;

// In epoll, a connection goes by its id.
constexpr uint64_t kListenerToken = 0;
constexpr uint64_t kProcessToken = uint64_t{1} << 63;  // The rank is added.

}  // namespace

absl::StatusOr<std::unique_ptr<ShmConnections>> ShmConnections::Create(
    HostInfo host) {
  PCOMM_ASSIGN_OR_RETURN(
      Descriptor epoll,
      Descriptor::FromCall(epoll_create1(EPOLL_CLOEXEC), "create an epoll"));
  PCOMM_ASSIGN_OR_RETURN(StatusPage page, StatusPage::Create());
  auto connections = absl::WrapUnique(
      new ShmConnections(std::move(host), std::move(epoll), std::move(page)));
  // The watch is edge-triggered, or a connection that cannot be accepted would
  // forbid sleep.
  PCOMM_RETURN_IF_ERROR(connections->Watch(EPOLL_CTL_ADD,
                                           connections->host_.listener,
                                           EPOLLIN | EPOLLET, kListenerToken));
  return connections;
}

ShmConnections::ShmConnections(HostInfo host, Descriptor epoll, StatusPage page)
    : host_(std::move(host)),
      epoll_(std::move(epoll)),
      page_(std::move(page)) {}

absl::Status ShmConnections::Watch(int operation, const Descriptor& descriptor,
                                   uint32_t events, uint64_t token) {
  return WatchDescriptor(epoll_, operation, descriptor.get(), events, token);
}

ShmConnections::Peer* ShmConnections::FindOrConnect(int rank) {
  Peer& peer = peers_[rank];
  if (peer.connections.empty() && peer.cause.ok()) {
    Connection& connection = AddConnection();
    connection.rank = rank;
    peer.connections.push_back(&connection);
    if (absl::Status greeted = QueueHello(connection); !greeted.ok()) {
      MarkFailed(rank, std::move(greeted));
    } else {
      TryConnect(connection);
    }
  }
  return peer.cause.ok() ? &peer : nullptr;
}

ShmConnections::Connection& ShmConnections::AddConnection() {
  const uint64_t id = ++last_connection_id_;
  return *(connections_[id] = std::make_unique<Connection>(
               Connection{.id = id, .records = RecordSocket(kMaxRecordSize)}));
}

void ShmConnections::RemoveConnection(Connection& connection) {
  // Closing is not enough while a forked child holds the socket.
  Watch(EPOLL_CTL_DEL, connection.records.socket(), 0, 0).IgnoreError();
  shutdown(connection.records.socket().get(), SHUT_RDWR);
  const uint64_t id = connection.id;
  connections_.erase(id);
}

void ShmConnections::TryConnect(Connection& connection) {
  absl::StatusOr<std::optional<Descriptor>> socket =
      ConnectTo(host_.socket_names.at(connection.rank));
  if (!socket.ok()) return MarkFailed(connection.rank, socket.status());
  if (!socket->has_value()) {
    retries_.insert(connection.id);
    return;
  }
  connection.records.Adopt(**std::move(socket));
  // A rank that leaves says goodbye on every connection that it let in.
  Peer& peer = peers_.at(connection.rank);
  if (peer.departure == Departure::kUnknown) {
    peer.departure = Departure::kFailed;
  }
  absl::Status watched =
      Watch(EPOLL_CTL_ADD, connection.records.socket(), EPOLLIN, connection.id);
  if (!watched.ok()) return MarkFailed(connection.rank, std::move(watched));
  Write(connection);
}

void ShmConnections::AcceptAll() {
  while (host_.listener.valid()) {
    if (!unwatched_.valid()) {
      absl::StatusOr<std::optional<Descriptor>> socket =
          AcceptFrom(host_.listener);
      health_ = socket.status();
      if (!socket.ok() || !socket->has_value()) return;
      unwatched_ = **std::move(socket);
    }
    // Closing the socket would tell its peer that this rank has failed.
    Connection& connection = AddConnection();
    health_ = Watch(EPOLL_CTL_ADD, unwatched_, EPOLLIN, connection.id);
    if (!health_.ok()) return RemoveConnection(connection);
    connection.records.Adopt(std::move(unwatched_));
  }
}

absl::Status ShmConnections::QueueHello(Connection& connection) {
  std::vector<Descriptor> descriptors;
  PCOMM_ASSIGN_OR_RETURN(
      descriptors.emplace_back(),
      Descriptor::FromCall(fcntl(page_.descriptor().get(), F_DUPFD_CLOEXEC, 0),
                           "greet a peer"));
  // Kernels before 5.3 have none; the socket's end is then the only sign.
  Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, getpid(), 0)));
  const Hello hello = {host_.job_secret, host_.rank, process.valid()};
  if (process.valid()) descriptors.push_back(std::move(process));
  connection.records.Queue(ToWire(Record(hello)), std::move(descriptors));
  return absl::OkStatus();
}

void ShmConnections::Post(int rank, std::string_view record,
                          Descriptor descriptor) {
  Peer* const peer = FindOrConnect(rank);
  if (peer == nullptr) return;
  const Payload payload = {record, descriptor.valid()};
  std::vector<Descriptor> descriptors;
  if (descriptor.valid()) descriptors.push_back(std::move(descriptor));
  Connection& connection = *peer->connections.front();
  connection.records.Queue(ToWire(Record(payload)), std::move(descriptors));
  Write(connection);
}

void ShmConnections::Write(Connection& connection) {
  if (!connection.records.socket().valid()) return;
  absl::Status status = connection.records.Write();
  const bool must_retry = connection.records.awaits_descriptor_quota();
  if (must_retry) retries_.insert(connection.id);
  if (status.ok() && connection.awaits_room !=
                         (connection.records.has_backlog() && !must_retry)) {
    connection.awaits_room = !connection.awaits_room;
    status = Watch(EPOLL_CTL_MOD, connection.records.socket(),
                   connection.awaits_room ? EPOLLIN | EPOLLOUT : EPOLLIN,
                   connection.id);
  }
  if (connection.rank == kUnidentified) return;
  if (!status.ok()) return MarkFailed(connection.rank, std::move(status));
  peers_.at(connection.rank).page.Ring();
}

uint64_t ShmConnections::Flush(int rank) {
  const Peer* const peer = FindOrConnect(rank);
  return peer == nullptr ? 0
                         : peer->connections.front()->records.bytes_queued();
}

bool ShmConnections::IsFlushed(int rank, uint64_t mark) {
  const Peer* const peer = FindOrConnect(rank);
  return peer != nullptr &&
         peer->connections.front()->records.bytes_written() >= mark;
}

bool ShmConnections::NeedsPoll() const { return page_.IsRinging(); }

bool ShmConnections::Advance(Poll poll, Listener& listener) {
  if (NeedsPoll()) {
    page_.Silence();
  } else if (poll == Poll::kQuick) {
    return false;
  }
  if (!health_.ok()) AcceptAll();
  for (const uint64_t id : std::exchange(retries_, {})) {
    if (!connections_.contains(id)) continue;
    Connection& connection = *connections_.at(id);
    if (connection.records.socket().valid()) {
      Write(connection);
    } else {
      TryConnect(connection);
    }
  }
  bool busy = !failed_.empty();
  std::array<epoll_event, 64> events;
  for (const uint64_t id : std::exchange(unread_, {})) {
    busy = true;
    if (connections_.contains(id)) ReadSome(*connections_.at(id), listener);
  }
  bool more = true;
  for (int round = 0; more && round < kMostRoundsPerPoll; ++round) {
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
    more = count == static_cast<int>(events.size());
    for (int i = 0; i < count; ++i) {
      busy = true;
      const uint64_t token = events[i].data.u64;
      if (token == kListenerToken) {
        AcceptAll();
        more = true;
      } else if (token >= kProcessToken) {
        MarkFailed(static_cast<int>(token - kProcessToken),
                   absl::UnavailableError("its process ended"));
      } else if (const auto found = connections_.find(token);
                 found != connections_.end()) {
        Connection& connection = *found->second;
        if (connection.awaits_room) Write(connection);
        ReadSome(connection, listener);
      }
    }
    ReapFailed(listener);
  }
  if (more) page_.Ring();
  return busy;
}

void ShmConnections::ReadSome(Connection& connection, Listener& listener) {
  for (int count = 0;; ++count) {
    if (count == kMostRecordsPerTurn) {
      if (connection.rank == kUnidentified ||
          peers_.at(connection.rank).cause.ok()) {
        // The rest may have left the socket already, so epoll would miss it.
        unread_.insert(connection.id);
        return page_.Ring();
      }
      // A failed link is read to its end, and this ensures that it has one.
      shutdown(connection.records.socket().get(), SHUT_RD);
    }
    const absl::StatusOr<std::optional<std::string_view>> record =
        connection.records.Read();
    if (record.ok() && !record->has_value()) return;
    absl::Status status =
        record.ok() ? Handle(connection, **record, listener) : record.status();
    if (status.ok()) continue;
    // Descriptors were lost, so later records would take the wrong ones.
    const bool shortage = !record.ok() && absl::IsResourceExhausted(status);
    if (connection.rank == kUnidentified) {
      if (shortage) DisconnectSender(connection, std::move(status));
      return RemoveConnection(connection);
    }
    if (record.ok() || shortage) {
      return Disconnect(connection.rank, std::move(status));
    }
    return MarkFailed(connection.rank, std::move(status));
  }
}

void ShmConnections::DisconnectSender(Connection& connection,
                                      absl::Status cause) {
  const absl::StatusOr<std::optional<std::string_view>> bytes =
      connection.records.Read();
  if (!bytes.ok() || !bytes->has_value()) return;
  const std::optional<Record> record = FromWire<Record>(**bytes);
  const Hello* const hello = record ? std::get_if<Hello>(&*record) : nullptr;
  if (hello != nullptr && hello->job_secret == host_.job_secret &&
      host_.socket_names.contains(hello->rank)) {
    Disconnect(hello->rank, std::move(cause));
  }
}

absl::Status ShmConnections::Handle(Connection& connection,
                                    std::string_view bytes,
                                    Listener& listener) {
  const std::optional<Record> record = FromWire<Record>(bytes);
  if (!record) return absl::DataLossError("it sent a malformed record");
  return std::visit(
      absl::Overload(
          [&](const Hello& hello) {
            return HandleHello(connection, hello.job_secret, hello.rank,
                               hello.with_process != 0);
          },
          [&](const Payload& payload) {
            if (!connection.identified) {
              return absl::DataLossError("it did not greet");
            }
            Descriptor descriptor;
            if (payload.with_descriptor != 0) {
              descriptor = connection.records.TakeDescriptor();
            }
            if (!peers_.at(connection.rank).muted) {
              listener.OnRecord(connection.rank, payload.bytes,
                                std::move(descriptor));
            }
            return absl::OkStatus();
          },
          [&](const Fin&) {
            if (connection.rank != kUnidentified) {
              peers_.at(connection.rank).departure = Departure::kLeft;
            }
            return absl::OkStatus();
          }),
      *record);
}

absl::Status ShmConnections::HandleHello(Connection& connection,
                                         uint64_t secret, int rank,
                                         bool with_process) {
  if (connection.identified || secret != host_.job_secret ||
      !host_.socket_names.contains(rank) ||
      (connection.rank != kUnidentified && connection.rank != rank)) {
    return absl::DataLossError("it does not belong to this job");
  }
  Peer& peer = peers_[rank];
  if (peer.muted) return absl::UnavailableError("it was given up");
  connection.identified = true;
  if (peer.departure == Departure::kUnknown) {
    peer.departure = Departure::kFailed;
  }
  if (connection.rank == kUnidentified) {
    connection.rank = rank;
    peer.connections.push_back(&connection);
    PCOMM_RETURN_IF_ERROR(QueueHello(connection));
  }
  const Descriptor page = connection.records.TakeDescriptor();
  Descriptor process;
  if (with_process) process = connection.records.TakeDescriptor();
  if (peer.page.empty()) {
    PCOMM_ASSIGN_OR_RETURN(
        peer.page, PeerStatusPage::Map(page, connection.records.socket()));
    peer.process = std::move(process);
    if (peer.process.valid()) {
      PCOMM_RETURN_IF_ERROR(Watch(EPOLL_CTL_ADD, peer.process,
                                  EPOLLIN | EPOLLONESHOT,
                                  kProcessToken + rank));
    }
  }
  Write(connection);
  return absl::OkStatus();
}

void ShmConnections::Disconnect(int rank, absl::Status cause) {
  peers_[rank].muted = true;
  MarkFailed(rank, std::move(cause));
}

void ShmConnections::MarkFailed(int rank, absl::Status cause) {
  Peer& peer = peers_[rank];
  if (!peer.cause.ok()) return;
  peer.cause = std::move(cause);
  failed_.push_back(rank);
  page_.Ring();
}

void ShmConnections::ReapFailed(Listener& listener) {
  while (!failed_.empty()) {
    const std::vector<int> failed = std::exchange(failed_, {});
    // A peer's last records may be on a connection that is not yet accepted.
    AcceptAll();
    std::vector<Connection*> unread;
    for (const auto& [id, connection] : connections_) {
      if (connection->rank == kUnidentified ||
          absl::c_linear_search(failed, connection->rank)) {
        unread.push_back(connection.get());
      }
    }
    for (Connection* connection : unread) ReadSome(*connection, listener);
    for (const int rank : failed) {
      Peer& peer = peers_.at(rank);
      for (Connection* connection : std::exchange(peer.connections, {})) {
        RemoveConnection(*connection);
      }
      peer.muted = true;
      peer.process = {};
      peer.page = {};
      listener.OnLost(rank, peer.departure, peer.cause);
    }
  }
}

SleepPlan ShmConnections::PrepareToSleep() const {
  SleepPlan plan = {.descriptor = epoll_.get()};
  if (!retries_.empty() || !health_.ok()) plan.longest = kRetryInterval;
  if (!failed_.empty() || !unread_.empty()) plan.longest = Nanos::zero();
  return plan;
}

void ShmConnections::SayGoodbye() {
  shutdown(host_.listener.get(), SHUT_RD);
  AcceptAll();
  host_.listener = {};
  health_ = absl::OkStatus();
  for (const auto& [id, connection] : connections_) {
    connection->records.Queue(ToWire(Record(Fin())));
    Write(*connection);
  }
}

bool ShmConnections::GoodbyesAreFlushed() const {
  return absl::c_none_of(connections_, [](const auto& entry) {
    return entry.second->records.has_backlog();
  });
}

void ShmConnections::Stop() {
  shutdown(host_.listener.get(), SHUT_RD);
  AcceptAll();
  host_.listener = {};
  unwatched_ = {};
  peers_.clear();
  while (!connections_.empty()) RemoveConnection(*connections_.begin()->second);
}

}  // namespace pcomm::internal
