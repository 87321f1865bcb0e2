#ifndef PCOMM_BASE_DESCRIPTOR_H_
#define PCOMM_BASE_DESCRIPTOR_H_

#include <sys/epoll.h>
#include <unistd.h>

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "pcomm/base/errors.h"

namespace pcomm::internal {

// Owns a file descriptor, or nothing.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (valid()) close(fd_);
  }

  // Takes the result of a system call that was made to `action`.
  static absl::StatusOr<Descriptor> FromCall(int fd, std::string_view action) {
    if (fd < 0) return SystemError(action);
    return Descriptor(fd);
  }

  bool valid() const { return fd_ >= 0; }
  int get() const { return fd_; }

 private:
  int fd_ = -1;
};

// Has `epoll` report these events of a descriptor under `key`. `operation` is
// that of epoll_ctl.
inline absl::Status WatchDescriptor(const Descriptor& epoll, int operation,
                                    int descriptor, uint32_t events,
                                    uint64_t key) {
  epoll_event event = {.events = events, .data = {.u64 = key}};
  if (epoll_ctl(epoll.get(), operation, descriptor, &event) == 0)
    return absl::OkStatus();
  return SystemError("watch a descriptor");
}

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_DESCRIPTOR_H_
