#ifndef PCOMM_BASE_RECORD_SOCKET_H_
#define PCOMM_BASE_RECORD_SOCKET_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"

namespace pcomm::internal {

// Records, and descriptors with them, over a non-blocking stream socket. What
// the socket cannot take yet waits in a backlog. Never blocks.
class RecordSocket {
 public:
  static constexpr size_t kMaxDescriptorsPerRecord = 2;

  // Longer records than `max_record_size` from the peer are an error. Without a
  // socket, everything waits in the backlog until Adopt brings one.
  explicit RecordSocket(size_t max_record_size, Descriptor socket = {})
      : max_record_size_(max_record_size), socket_(std::move(socket)) {}

  void Adopt(Descriptor socket) { socket_ = std::move(socket); }
  const Descriptor& socket() const { return socket_; }

  // Adds a record to the backlog.
  void Queue(std::string_view record, std::vector<Descriptor> descriptors = {});

  // Writes as much of the backlog as the socket takes.
  absl::Status Write();

  // Linux bounds the descriptors that a user has sent and nobody has read yet.
  // This says whether the last Write stopped there. No event tells when that
  // passes.
  bool awaits_descriptor_quota() const { return awaits_descriptor_quota_; }

  bool has_backlog() const { return !backlog_.empty(); }
  uint64_t bytes_queued() const { return bytes_queued_; }
  uint64_t bytes_written() const { return bytes_written_; }

  // The next record if it has arrived, valid until the next Read. Unavailable
  // after the last record of a peer that has closed.
  absl::StatusOr<std::optional<std::string_view>> Read();

  // The oldest descriptor not yet taken. One that was queued with a record is
  // here by the time that the record is read.
  Descriptor TakeDescriptor();

 private:
  struct Batch {
    std::string bytes;
    size_t written = 0;
    std::vector<Descriptor> descriptors;  // They travel with the first byte.
  };

  // Returns whether more bytes came.
  absl::StatusOr<bool> Refill();

  size_t max_record_size_;
  Descriptor socket_;
  std::list<Batch> backlog_;
  bool awaits_descriptor_quota_ = false;
  uint64_t bytes_queued_ = 0;
  uint64_t bytes_written_ = 0;
  std::string input_;
  size_t consumed_ = 0;
  std::list<Descriptor> descriptors_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_RECORD_SOCKET_H_
