// Allocations, locks and the clock are caught by defining libc's functions in
// the program, which shared libraries then call too. A tracer counts the system
// calls, however they are made.

#include "testing/steady/meter.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <new>

#include "absl/base/config.h"
#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "pcomm/base/errors.h"

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
#include <sanitizer/allocator_interface.h>
#define PCOMM_SANITIZER_OWNS_MALLOC
#endif

namespace pcomm::steady {
namespace {

// Shared between the tracer and its child.
struct Tally {
  std::atomic<bool> counting = false;
  bool counted = false;
  Costs costs;
};

Tally* tally = nullptr;
// While it is not zero, this is the monotonic clock.
std::chrono::nanoseconds stopped_time{0};

void Note(uint64_t Costs::* counter) {
  if (tally != nullptr && tally->counting) ++(tally->costs.*counter);
}

// The function that this program's own definition hides.
template <typename Function>
Function* Hidden(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

[[noreturn]] void BeTraced(const std::function<void()>& scenario) {
#ifdef PCOMM_SANITIZER_OWNS_MALLOC
  __sanitizer_install_malloc_and_free_hooks(
      [](const volatile void*, size_t) { Note(&Costs::allocations); },
      [](const volatile void*) {});
#endif
  if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0) {
    raise(SIGSTOP);
    scenario();
  } else {
    ADD_FAILURE() << internal::SystemError("be traced");
  }
  std::fflush(nullptr);
  _exit(::testing::Test::HasFailure() ? 1 : 0);
}

// Returns the child's wait status.
int Trace(pid_t child) {
  constexpr int kSystemCallStop = SIGTRAP | 0x80;
  int status = -1;
  uint64_t stops = 0;
  while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
    intptr_t passed_on = 0;
    if (WSTOPSIG(status) == SIGSTOP) {
      ptrace(PTRACE_SETOPTIONS, child, nullptr,
             intptr_t{PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL});
    } else if (WSTOPSIG(status) != kSystemCallStop) {
      passed_on = WSTOPSIG(status);
    } else if (tally->counting) {
      ++stops;
    }
    ptrace(PTRACE_SYSCALL, child, nullptr, passed_on);
  }
  tally->costs.system_calls = stops / 2;  // On the way in, and out.
  return status;
}

}  // namespace

absl::StatusOr<Costs> CostsOf(const std::function<void()>& scenario) {
  void* const shared = mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return internal::SystemError("map the tally");
  tally = new (shared) Tally;
  const absl::Cleanup unmap = [shared] {
    tally = nullptr;
    munmap(shared, sizeof(Tally));
  };
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) return internal::SystemError("fork");
  if (child == 0) BeTraced(scenario);
  if (Trace(child) != 0 || !tally->counted) {
    return absl::InternalError("the scenario failed, or counted nothing");
  }
  return tally->costs;
}

void Count(const std::function<void()>& work) {
  stopped_time = std::chrono::steady_clock::now().time_since_epoch();
  work();
  tally->counting = true;
  work();
  tally->counting = false;
  tally->counted = true;
  stopped_time = {};
}

void AdvanceClock(std::chrono::nanoseconds span) { stopped_time += span; }

extern "C" {

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static auto* const real = Hidden<int(pthread_mutex_t*)>(__func__);
  Note(&Costs::locks);
  return real(mutex);
}

int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  static auto* const real = Hidden<int(pthread_mutex_t*)>(__func__);
  Note(&Costs::locks);
  return real(mutex);
}

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static auto* const real = Hidden<int(clockid_t, timespec*)>(__func__);
  if (clock != CLOCK_MONOTONIC || stopped_time.count() == 0) {
    return real(clock, time);
  }
  *time = {stopped_time.count() / std::nano::den,
           stopped_time.count() % std::nano::den};
  return 0;
}

#ifndef PCOMM_SANITIZER_OWNS_MALLOC
// NOLINTBEGIN(bugprone-reserved-identifier): dlsym would allocate.
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* old, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

void* malloc(size_t size) noexcept {
  Note(&Costs::allocations);
  return __libc_malloc(size);
}

void* calloc(size_t count, size_t size) noexcept {
  Note(&Costs::allocations);
  return __libc_calloc(count, size);
}

void* realloc(void* old, size_t size) noexcept {
  Note(&Costs::allocations);
  return __libc_realloc(old, size);
}

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  Note(&Costs::allocations);
  return __libc_memalign(alignment, size);
}

int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  *memory = aligned_alloc(alignment, size);
  return *memory == nullptr ? ENOMEM : 0;
}
#endif

}  // extern "C"

}  // namespace pcomm::steady
