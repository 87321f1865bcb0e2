#include "pcomm/boot/linux_platform.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/time/time.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {
namespace {

using std::chrono::microseconds;

// Waking takes some 50 µs, which after this long a wait is a small share.
constexpr Nanos kSleepAfter = microseconds(2000);
constexpr Nanos kYieldAfter = microseconds(250);

class LinuxPlatform final : public Platform {
 public:
  LinuxPlatform(const Surroundings& surroundings, Descriptor wake)
      : surroundings_(surroundings), wake_(std::move(wake)) {}

  Nanos Now() override {
    return std::chrono::steady_clock::now().time_since_epoch();
  }
  Pacing pacing() const override {
    return {surroundings_.crowded ? Nanos::zero() : kYieldAfter, kSleepAfter};
  }
  bool has_asymmetric_fences() const override {
    return surroundings_.has_asymmetric_fences;
  }
  void Yield() override { sched_yield(); }

  void Park(std::span<const int> descriptors, Nanos timeout) override {
    absl::InlinedVector<pollfd, 4> watched = {{wake_.get(), POLLIN, 0}};
    for (const int descriptor : descriptors) {
      watched.push_back({descriptor, POLLIN, 0});
    }
    const timespec longest =
        absl::ToTimespec(absl::FromChrono(std::max(timeout, Nanos::zero())));
    ppoll(watched.data(), watched.size(), &longest, nullptr);
    if (eventfd_t count = 0; watched.front().revents != 0) {
      eventfd_read(wake_.get(), &count);
    }
  }

  void Unpark() override { eventfd_write(wake_.get(), 1); }

 private:
  Surroundings surroundings_;
  Descriptor wake_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Platform>> NewLinuxPlatform(
    const Surroundings& surroundings) {
  PCOMM_ASSIGN_OR_RETURN(
      Descriptor wake,
      Descriptor::FromCall(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
                           "create an eventfd"));
  return std::make_unique<LinuxPlatform>(surroundings, std::move(wake));
}

}  // namespace pcomm::internal
