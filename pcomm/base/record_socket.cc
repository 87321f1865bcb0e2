#include "pcomm/base/record_socket.h"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"

namespace pcomm::internal {
namespace {

constexpr size_t kBatchSize = 64 << 10;
constexpr size_t kReadSize = 16 << 10;
// One read can end in a record with descriptors while an earlier one is unread.
constexpr size_t kMaxUntakenDescriptors =
    2 * RecordSocket::kMaxDescriptorsPerRecord;

// A msghdr for one buffer, with room for a record's descriptors.
struct Envelope {
  Envelope(char* data, size_t size) : buffer{data, size} {
    header.msg_iov = &buffer;
    header.msg_iovlen = 1;
  }
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  void MakeRoomFor(size_t descriptors) {
    header.msg_control = control;
    header.msg_controllen = CMSG_SPACE(descriptors * sizeof(int));
  }

  iovec buffer;
  msghdr header{};
  alignas(cmsghdr) char control[CMSG_SPACE(
      RecordSocket::kMaxDescriptorsPerRecord * sizeof(int))] = {};
};

void Enclose(const std::vector<Descriptor>& descriptors, Envelope& envelope) {
  envelope.MakeRoomFor(descriptors.size());
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(descriptors.size() * sizeof(int));
  for (size_t i = 0; i < descriptors.size(); ++i) {
    const int fd = descriptors[i].get();
    std::memcpy(CMSG_DATA(rights) + i * sizeof fd, &fd, sizeof fd);
  }
}

void Extract(Envelope& envelope, std::list<Descriptor>& descriptors) {
  const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return;
  for (size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
    descriptors.emplace_back(fd);
  }
}

absl::Status Closed() {
  return absl::UnavailableError("the connection was closed");
}

}  // namespace

void RecordSocket::Queue(std::string_view record,
                         std::vector<Descriptor> descriptors) {
  if (backlog_.empty() || !descriptors.empty() ||
      backlog_.back().bytes.size() >= kBatchSize) {
    backlog_.emplace_back().descriptors = std::move(descriptors);
  }
  WireWriter(backlog_.back().bytes).Write(record);
  bytes_queued_ += sizeof(uint32_t) + record.size();
}

absl::Status RecordSocket::Write() {
  awaits_descriptor_quota_ = false;
  while (socket_.valid() && !backlog_.empty()) {
    Batch& batch = backlog_.front();
    Envelope envelope(&batch.bytes[batch.written],
                      batch.bytes.size() - batch.written);
    if (!batch.descriptors.empty()) Enclose(batch.descriptors, envelope);
    const ssize_t written =
        sendmsg(socket_.get(), &envelope.header, MSG_NOSIGNAL);
    if (written < 0) {
      awaits_descriptor_quota_ = errno == ETOOMANYREFS;
      if (errno == EAGAIN || awaits_descriptor_quota_) break;
      if (errno == EPIPE || errno == ECONNRESET) return Closed();
      return SystemError("write to a socket");
    }
    batch.descriptors.clear();
    batch.written += written;
    bytes_written_ += written;
    if (batch.written == batch.bytes.size()) backlog_.pop_front();
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string_view>> RecordSocket::Read() {
  while (true) {
    WireReader reader(std::string_view(input_).substr(consumed_));
    if (uint32_t size = 0; reader.Read(size)) {
      if (size > max_record_size_) {
        return absl::DataLossError(absl::StrCat("a record of ", size,
                                                " bytes is over the limit of ",
                                                max_record_size_));
      }
      if (reader.rest().size() >= size) {
        consumed_ += sizeof size + size;
        return reader.rest().substr(0, size);
      }
    }
    PCOMM_ASSIGN_OR_RETURN(const bool more, Refill());
    if (!more) return std::nullopt;
  }
}

absl::StatusOr<bool> RecordSocket::Refill() {
  if (!socket_.valid()) return false;
  input_.erase(0, consumed_);
  consumed_ = 0;
  char bytes[kReadSize];
  Envelope envelope(bytes, sizeof bytes);
  envelope.MakeRoomFor(kMaxDescriptorsPerRecord);
  const ssize_t size =
      recvmsg(socket_.get(), &envelope.header, MSG_CMSG_CLOEXEC);
  if (size < 0 && errno == EAGAIN) return false;
  if (size == 0 || (size < 0 && errno == ECONNRESET)) return Closed();
  if (size < 0) return SystemError("read from a socket");
  input_.append(bytes, size);
  Extract(envelope, descriptors_);
  if ((envelope.header.msg_flags & MSG_CTRUNC) != 0) {
    errno = EMFILE;  // Why the kernel drops descriptors that had room.
    return SystemError("receive a descriptor");
  }
  if (descriptors_.size() > kMaxUntakenDescriptors) {
    return absl::DataLossError("descriptors came that no record asks for");
  }
  return true;
}

Descriptor RecordSocket::TakeDescriptor() {
  if (descriptors_.empty()) return {};
  Descriptor oldest = std::move(descriptors_.front());
  descriptors_.pop_front();
  return oldest;
}

}  // namespace pcomm::internal
