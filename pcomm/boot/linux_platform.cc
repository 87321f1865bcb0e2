#include "pcomm/boot/linux_platform.h"

#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <atomic>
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

constexpr Nanos kSecondLook = std::chrono::milliseconds(100);

// Finds out from its yields whether a rank takes turns on its core with a
// thread that waits too. It is thread-safe, and may lose a count.
class CoreSharing {
 public:
  bool is_shared() const { return trust_.load(std::memory_order_relaxed) > 0; }

  void Yield() {
    const uint32_t yields = yields_.load(std::memory_order_relaxed) + 1;
    yields_.store(yields, std::memory_order_relaxed);
    if (is_shared() && yields % kYieldsPerSample != 0) {
      sched_yield();
      return;
    }
    const int64_t switches = CountSwitches();
    const auto start = std::chrono::steady_clock::now();
    sched_yield();
    int trust = std::max(trust_.load(std::memory_order_relaxed) - 1, 0);
    if (CountSwitches() != switches) {
      trust = std::chrono::steady_clock::now() - start < kLongestTurn
                  ? kFullTrust
                  : 0;
    }
    trust_.store(trust, std::memory_order_relaxed);
  }

 private:
  static constexpr uint32_t kYieldsPerSample = 16;
  // So many samples in a row must find the core free before spinning resumes.
  static constexpr int kFullTrust = 8;
  // To yield to a thread that keeps the core for longer costs more than a spin.
  static constexpr Nanos kLongestTurn = microseconds(700);

  static int64_t CountSwitches() {
    rusage usage = {};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
  }

  std::atomic<uint32_t> yields_ = 0;
  std::atomic<int> trust_ = 0;
};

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
    const bool shares_core = surroundings_.crowded || core_sharing_.is_shared();
    return {shares_core ? Nanos::zero() : kYieldAfter, kSleepAfter,
            kSecondLook};
  }
  bool has_asymmetric_fences() const override {
    return surroundings_.has_asymmetric_fences;
  }
  void Yield() override {
    if (surroundings_.crowded) {
      sched_yield();
    } else {
      core_sharing_.Yield();
    }
  }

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
    pthread_setname_np(thread, "pcomm:progress");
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
      PCOMM_RETURN_IF_ERROR(
          WatchDescriptor(epoll, EPOLL_CTL_ADD, descriptor, EPOLLIN, 0));
    }
    epoll_ = std::move(epoll);
    return absl::OkStatus();
  }

  Surroundings surroundings_;
  CoreSharing core_sharing_;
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
