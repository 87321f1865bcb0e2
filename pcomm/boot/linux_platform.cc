#include "pcomm/boot/linux_platform.h"

#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>
#include <csignal>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/time/time.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/mutex.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {
namespace {

using std::chrono::microseconds;

// Waking takes some 50 µs, which after this long a wait is a small share.
constexpr Nanos kSleepAfter = microseconds(2000);
constexpr Nanos kYieldAfter = microseconds(250);

timespec ToTimespec(Nanos duration) {
  return absl::ToTimespec(absl::FromChrono(std::max(duration, Nanos::zero())));
}

void* RunThread(void* owned_body) {
  const std::unique_ptr<std::function<void()>> body(
      static_cast<std::function<void()>*>(owned_body));
  (*body)();
  return nullptr;
}

class LinuxPlatform final : public Platform {
 public:
  LinuxPlatform(const Surroundings& surroundings, Descriptor wake)
      : surroundings_(surroundings), wake_(std::move(wake)) {}

  Nanos Now() override {
    return std::chrono::steady_clock::now().time_since_epoch();
  }
  Nanos NowAfterCheckpoint() override { return Now(); }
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
    const timespec longest = ToTimespec(timeout);
    ppoll(watched.data(), watched.size(), &longest, nullptr);
    if (eventfd_t count = 0; watched.front().revents != 0) {
      eventfd_read(wake_.get(), &count);
    }
  }

  void Unpark() override { eventfd_write(wake_.get(), 1); }

  void AwaitChange(const std::atomic<uint32_t>& word, uint32_t seen,
                   Nanos timeout) override {
    const timespec longest = ToTimespec(timeout);
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, seen, &longest);
  }
  void Change(std::atomic<uint32_t>& word) override {
    ++word;
    syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  absl::StatusOr<int> ArmDescriptor(std::span<const int> descriptors,
                                    Nanos timeout) override {
    if (!epoll_.valid()) PCOMM_RETURN_IF_ERROR(MakeDescriptor(descriptors));
    // A time of zero would stop the timer.
    const itimerspec alarm = {{}, ToTimespec(std::max(timeout, Nanos(1)))};
    timerfd_settime(timer_.get(), 0, &alarm, nullptr);
    return epoll_.get();
  }

  absl::StatusOr<std::function<void()>> Spawn(
      std::function<void()> body) override {
    auto owned = std::make_unique<std::function<void()>>(std::move(body));
    // The program's signals are for the program's threads.
    sigset_t all = {};
    sigset_t before = {};
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread = {};
    const int error = pthread_create(&thread, nullptr, RunThread, owned.get());
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (error != 0) return absl::ErrnoToStatus(error, "cannot start a thread");
    std::ignore = owned.release();
    return [thread] {
      if (pthread_equal(thread, pthread_self()) != 0) {
        pthread_detach(thread);
      } else {
        pthread_join(thread, nullptr);
      }
    };
  }
  const void* CurrentThread() override { return &this_thread_marker; }

 private:
  absl::Status MakeDescriptor(std::span<const int> descriptors) {
    PCOMM_ASSIGN_OR_RETURN(
        timer_,
        Descriptor::FromCall(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
                             "create a timer"));
    PCOMM_ASSIGN_OR_RETURN(
        Descriptor epoll,
        Descriptor::FromCall(epoll_create1(EPOLL_CLOEXEC), "create an epoll"));
    absl::InlinedVector<int, 4> watched(descriptors.begin(), descriptors.end());
    watched.push_back(timer_.get());
    for (const int descriptor : watched) {
      epoll_event event = {.events = EPOLLIN, .data = {}};
      if (epoll_ctl(epoll.get(), EPOLL_CTL_ADD, descriptor, &event) != 0) {
        return SystemError("watch a descriptor");
      }
    }
    epoll_ = std::move(epoll);
    return absl::OkStatus();
  }

  Surroundings surroundings_;
  Descriptor wake_;
  Descriptor timer_;
  Descriptor epoll_;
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
