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

// First on every line. Its descriptors are the attention word and a pidfd.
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
struct Goodbye {
  static auto Fields(auto& /*s*/) { return std::tie(); }
};
using Record = std::variant<Hello, Payload, Goodbye>;

constexpr size_t kMaxRecordSize = kMaxFrameSize + 64;
constexpr Nanos kRetryInterval = std::chrono::milliseconds(5);

// In epoll, a line goes by its id.
constexpr uint64_t kListenerToken = 0;
constexpr uint64_t kProcessToken = uint64_t{1} << 63;  // Plus the rank.

void Alert(const Mapping& attention) {
  if (attention.bytes().empty()) return;
  // An update, not a store: it must not be ordered before the socket's write.
  SharedWord(attention.bytes().data()).exchange(1);
}

}  // namespace

absl::StatusOr<std::unique_ptr<ShmConnections>> ShmConnections::Create(
    Neighbourhood neighbourhood) {
  PCOMM_ASSIGN_OR_RETURN(
      Descriptor epoll,
      Descriptor::FromCall(epoll_create1(EPOLL_CLOEXEC), "create an epoll"));
  PCOMM_ASSIGN_OR_RETURN(SharedFile attention, SharedFile::Create(kCacheLine));
  PCOMM_RETURN_IF_ERROR(attention.Commit(0, kCacheLine));
  auto board = absl::WrapUnique(new ShmConnections(
      std::move(neighbourhood), std::move(epoll), std::move(attention)));
  // Edge-triggered, or a connection that cannot be accepted would forbid sleep.
  PCOMM_RETURN_IF_ERROR(board->Watch(EPOLL_CTL_ADD,
                                     board->neighbourhood_.listener,
                                     EPOLLIN | EPOLLET, kListenerToken));
  return board;
}

ShmConnections::ShmConnections(Neighbourhood neighbourhood, Descriptor epoll,
                               SharedFile attention)
    : neighbourhood_(std::move(neighbourhood)),
      epoll_(std::move(epoll)),
      attention_(std::move(attention)) {}

absl::Status ShmConnections::Watch(int operation, const Descriptor& descriptor,
                                   uint32_t events, uint64_t token) {
  epoll_event event = {.events = events, .data = {.u64 = token}};
  if (epoll_ctl(epoll_.get(), operation, descriptor.get(), &event) != 0) {
    return SystemError("watch a descriptor");
  }
  return absl::OkStatus();
}

ShmConnections::Peer* ShmConnections::Reach(int rank) {
  Peer& peer = peers_[rank];
  if (peer.lines.empty() && peer.cause.ok()) {
    Line& line = AddLine();
    line.rank = rank;
    peer.lines.push_back(&line);
    if (absl::Status greeted = Greet(line); !greeted.ok()) {
      Doom(rank, std::move(greeted));
    } else {
      Dial(line);
    }
  }
  return peer.cause.ok() ? &peer : nullptr;
}

ShmConnections::Line& ShmConnections::AddLine() {
  const uint64_t id = ++last_line_id_;
  return *(lines_[id] = std::make_unique<Line>(
               Line{.id = id, .records = RecordSocket(kMaxRecordSize)}));
}

void ShmConnections::RemoveLine(Line& line) {
  // Closing is not enough while a forked child holds the socket.
  Watch(EPOLL_CTL_DEL, line.records.socket(), 0, 0).IgnoreError();
  shutdown(line.records.socket().get(), SHUT_RDWR);
  const uint64_t id = line.id;
  lines_.erase(id);
}

void ShmConnections::Dial(Line& line) {
  absl::StatusOr<std::optional<Descriptor>> socket =
      ConnectTo(neighbourhood_.socket_names.at(line.rank));
  if (!socket.ok()) return Doom(line.rank, socket.status());
  if (!socket->has_value()) return busy_lines_.push_back(line.id);
  line.records.Adopt(**std::move(socket));
  // A rank that leaves says goodbye on every connection that it let in.
  Peer& peer = peers_.at(line.rank);
  if (peer.departure == Departure::kUnknown) {
    peer.departure = Departure::kFailed;
  }
  absl::Status watched =
      Watch(EPOLL_CTL_ADD, line.records.socket(), EPOLLIN, line.id);
  if (!watched.ok()) return Doom(line.rank, std::move(watched));
  Write(line);
}

void ShmConnections::AcceptAll() {
  while (neighbourhood_.listener.valid()) {
    absl::StatusOr<std::optional<Descriptor>> socket =
        AcceptFrom(neighbourhood_.listener);
    health_ = socket.status();
    if (!socket.ok() || !socket->has_value()) return;
    Line& line = AddLine();
    line.records.Adopt(**std::move(socket));
    if (!Watch(EPOLL_CTL_ADD, line.records.socket(), EPOLLIN, line.id).ok()) {
      RemoveLine(line);
    }
  }
}

absl::Status ShmConnections::Greet(Line& line) {
  std::vector<Descriptor> descriptors;
  PCOMM_ASSIGN_OR_RETURN(descriptors.emplace_back(),
                         Descriptor::FromCall(fcntl(attention_.descriptor.get(),
                                                    F_DUPFD_CLOEXEC, 0),
                                              "greet a peer"));
  // Kernels before 5.3 have none; the socket's end is then the only sign.
  Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, getpid(), 0)));
  const Hello hello = {neighbourhood_.job_secret, neighbourhood_.rank,
                       process.valid()};
  if (process.valid()) descriptors.push_back(std::move(process));
  line.records.Queue(ToWire(Record(hello)), std::move(descriptors));
  return absl::OkStatus();
}

void ShmConnections::Post(int rank, std::string_view record,
                          Descriptor descriptor) {
  Peer* const peer = Reach(rank);
  if (peer == nullptr) return;
  const Payload payload = {record, descriptor.valid()};
  std::vector<Descriptor> descriptors;
  if (descriptor.valid()) descriptors.push_back(std::move(descriptor));
  Line& line = *peer->lines.front();
  line.records.Queue(ToWire(Record(payload)), std::move(descriptors));
  Write(line);
}

void ShmConnections::Write(Line& line) {
  if (!line.records.socket().valid()) return;
  absl::Status status = line.records.Write();
  if (status.ok() && line.awaits_room != line.records.has_backlog()) {
    line.awaits_room = !line.awaits_room;
    status = Watch(EPOLL_CTL_MOD, line.records.socket(),
                   line.awaits_room ? EPOLLIN | EPOLLOUT : EPOLLIN, line.id);
  }
  if (line.rank == kStranger) return;
  if (!status.ok()) return Doom(line.rank, std::move(status));
  Alert(peers_.at(line.rank).attention);
}

uint64_t ShmConnections::Flush(int rank) {
  const Peer* const peer = Reach(rank);
  return peer == nullptr ? 0 : peer->lines.front()->records.bytes_queued();
}

bool ShmConnections::IsFlushed(int rank, uint64_t mark) {
  const Peer* const peer = Reach(rank);
  return peer != nullptr &&
         peer->lines.front()->records.bytes_written() >= mark;
}

bool ShmConnections::NeedsPoll() const {
  return SharedWord(attention_.mapping.bytes().data())
             .load(std::memory_order_relaxed) != 0;
}

bool ShmConnections::Advance(Poll poll, Listener& listener) {
  if (NeedsPoll()) {
    SharedWord(attention_.mapping.bytes().data()).exchange(0);
  } else if (poll == Poll::kQuick) {
    return false;
  }
  if (!health_.ok()) AcceptAll();
  for (const uint64_t id : std::exchange(busy_lines_, {})) {
    if (lines_.contains(id)) Dial(*lines_.at(id));
  }
  bool busy = !doomed_.empty();
  std::array<epoll_event, 64> events;
  for (bool more = true; more;) {
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
    more = count == static_cast<int>(events.size());
    for (int i = 0; i < count; ++i) {
      busy = true;
      const uint64_t token = events[i].data.u64;
      if (token == kListenerToken) {
        AcceptAll();
        more = true;
      } else if (token >= kProcessToken) {
        Doom(static_cast<int>(token - kProcessToken),
             absl::UnavailableError("its process ended"));
      } else if (const auto found = lines_.find(token); found != lines_.end()) {
        Line& line = *found->second;
        if (line.awaits_room) Write(line);
        ReadAll(line, listener);
      }
    }
    BuryDoomed(listener);
  }
  return busy;
}

void ShmConnections::ReadAll(Line& line, Listener& listener) {
  while (true) {
    const absl::StatusOr<std::optional<std::string_view>> record =
        line.records.Read();
    if (record.ok() && !record->has_value()) return;
    absl::Status status =
        record.ok() ? Handle(line, **record, listener) : record.status();
    if (status.ok()) continue;
    // Descriptors were lost, so later records would take the wrong ones.
    const bool shortage = !record.ok() && absl::IsResourceExhausted(status);
    if (line.rank == kStranger) {
      if (shortage) DisconnectGreeter(line, std::move(status));
      return RemoveLine(line);
    }
    if (record.ok() || shortage) {
      return Disconnect(line.rank, std::move(status));
    }
    return Doom(line.rank, std::move(status));
  }
}

void ShmConnections::DisconnectGreeter(Line& line, absl::Status cause) {
  const absl::StatusOr<std::optional<std::string_view>> bytes =
      line.records.Read();
  if (!bytes.ok() || !bytes->has_value()) return;
  const std::optional<Record> record = FromWire<Record>(**bytes);
  const Hello* const hello = record ? std::get_if<Hello>(&*record) : nullptr;
  if (hello != nullptr && hello->job_secret == neighbourhood_.job_secret &&
      neighbourhood_.socket_names.contains(hello->rank)) {
    Disconnect(hello->rank, std::move(cause));
  }
}

absl::Status ShmConnections::Handle(Line& line, std::string_view bytes,
                                    Listener& listener) {
  const std::optional<Record> record = FromWire<Record>(bytes);
  if (!record) return absl::DataLossError("it sent a malformed record");
  return std::visit(absl::Overload(
                        [&](const Hello& hello) {
                          return Recognise(line, hello.job_secret, hello.rank,
                                           hello.with_process != 0);
                        },
                        [&](const Payload& payload) {
                          if (!line.greeted) {
                            return absl::DataLossError("it did not greet");
                          }
                          Descriptor descriptor;
                          if (payload.with_descriptor != 0) {
                            descriptor = line.records.TakeDescriptor();
                          }
                          if (!peers_.at(line.rank).muted) {
                            listener.OnRecord(line.rank, payload.bytes,
                                              std::move(descriptor));
                          }
                          return absl::OkStatus();
                        },
                        [&](const Goodbye&) {
                          if (line.rank != kStranger) {
                            peers_.at(line.rank).departure = Departure::kLeft;
                          }
                          return absl::OkStatus();
                        }),
                    *record);
}

absl::Status ShmConnections::Recognise(Line& line, uint64_t secret, int rank,
                                       bool with_process) {
  if (line.greeted || secret != neighbourhood_.job_secret ||
      !neighbourhood_.socket_names.contains(rank) ||
      (line.rank != kStranger && line.rank != rank)) {
    return absl::DataLossError("it does not belong to this job");
  }
  Peer& peer = peers_[rank];
  if (peer.muted) return absl::UnavailableError("it was given up");
  line.greeted = true;
  if (peer.departure == Departure::kUnknown) {
    peer.departure = Departure::kFailed;
  }
  if (line.rank == kStranger) {
    line.rank = rank;
    peer.lines.push_back(&line);
    PCOMM_RETURN_IF_ERROR(Greet(line));
  }
  const Descriptor attention = line.records.TakeDescriptor();
  Descriptor process;
  if (with_process) process = line.records.TakeDescriptor();
  if (peer.attention.bytes().empty()) {
    PCOMM_ASSIGN_OR_RETURN(peer.attention, Mapping::Of(attention));
    peer.process = std::move(process);
    if (peer.process.valid()) {
      PCOMM_RETURN_IF_ERROR(Watch(EPOLL_CTL_ADD, peer.process,
                                  EPOLLIN | EPOLLONESHOT,
                                  kProcessToken + rank));
    }
  }
  Write(line);
  return absl::OkStatus();
}

void ShmConnections::Disconnect(int rank, absl::Status cause) {
  peers_[rank].muted = true;
  Doom(rank, std::move(cause));
}

void ShmConnections::Doom(int rank, absl::Status cause) {
  Peer& peer = peers_[rank];
  if (!peer.cause.ok()) return;
  peer.cause = std::move(cause);
  doomed_.push_back(rank);
  Alert(attention_.mapping);
}

void ShmConnections::BuryDoomed(Listener& listener) {
  while (!doomed_.empty()) {
    const std::vector<int> doomed = std::exchange(doomed_, {});
    // A peer's last words may be on a line that is not even accepted yet.
    AcceptAll();
    std::vector<Line*> unread;
    for (const auto& [id, line] : lines_) {
      if (line->rank == kStranger ||
          absl::c_linear_search(doomed, line->rank)) {
        unread.push_back(line.get());
      }
    }
    for (Line* line : unread) ReadAll(*line, listener);
    for (const int rank : doomed) {
      Peer& peer = peers_.at(rank);
      for (Line* line : std::exchange(peer.lines, {})) RemoveLine(*line);
      peer.muted = true;
      peer.process = {};
      peer.attention = {};
      listener.OnLost(rank, peer.departure, peer.cause);
    }
  }
}

SleepPlan ShmConnections::PrepareToSleep() const {
  SleepPlan plan = {.descriptor = epoll_.get()};
  if (!busy_lines_.empty() || !health_.ok()) plan.longest = kRetryInterval;
  if (!doomed_.empty()) plan.longest = Nanos::zero();
  return plan;
}

void ShmConnections::SayGoodbye() {
  shutdown(neighbourhood_.listener.get(), SHUT_RD);
  AcceptAll();
  neighbourhood_.listener = {};
  health_ = absl::OkStatus();
  for (const auto& [id, line] : lines_) {
    line->records.Queue(ToWire(Record(Goodbye())));
    Write(*line);
  }
}

bool ShmConnections::GoodbyesAreFlushed() const {
  return absl::c_none_of(lines_, [](const auto& entry) {
    return entry.second->records.has_backlog();
  });
}

void ShmConnections::Stop() {
  shutdown(neighbourhood_.listener.get(), SHUT_RD);
  AcceptAll();
  neighbourhood_.listener = {};
  peers_.clear();
  while (!lines_.empty()) RemoveLine(*lines_.begin()->second);
}

}  // namespace pcomm::internal
