#ifndef PCOMM_BASE_UNINHERITED_H_
#define PCOMM_BASE_UNINHERITED_H_

#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace pcomm::internal {

// A descriptor that a forked child does not keep open, so that its other end
// sees this process end. The child must leave the object alone.
class Uninherited {
 public:
  // `open` is a system call that is made to `action`, and does not block.
  static absl::StatusOr<Uninherited> FromCall(absl::FunctionRef<int()> open,
                                              std::string_view action);

  Uninherited() = default;
  Uninherited(Uninherited&& other) noexcept
      : fd_(std::exchange(other.fd_, -1)) {}
  Uninherited& operator=(Uninherited other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Uninherited();

  int get() const { return fd_; }

 private:
  int fd_ = -1;
};

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_UNINHERITED_H_
