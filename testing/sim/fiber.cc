#include "testing/sim/fiber.h"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "absl/base/config.h"
#include "absl/memory/memory.h"
#include "pcomm/base/errors.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>
#endif

namespace pcomm::internal {
namespace {

constexpr size_t kStackSize = 1 << 20;

// makecontext passes no pointer.
thread_local Fiber* resumed = nullptr;

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
constexpr auto kStartSwitch = __sanitizer_start_switch_fiber;
constexpr auto kFinishSwitch = __sanitizer_finish_switch_fiber;
#else
constexpr auto kStartSwitch = [](void**, const void*, size_t) {};
constexpr auto kFinishSwitch = [](void*, const void**, size_t*) {};
#endif

void Switch(ucontext_t& from, const ucontext_t& to) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  // AddressSanitizer would slow swapcontext down, and warn of it. Without the
  // sanitizer, this way is the slower, since it takes two system calls.
  volatile bool back = false;
  getcontext(&from);
  if (back) return;
  back = true;
  setcontext(&to);
#else
  swapcontext(&from, &to);
#endif
}

}  // namespace

absl::StatusOr<std::unique_ptr<Fiber>> Fiber::Create(
    std::function<void()> body) {
  void* const stack =
      mmap(nullptr, kStackSize, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return SystemError("map a simulated rank's stack");
  mprotect(stack, getpagesize(), PROT_NONE);
  return absl::WrapUnique(
      new Fiber(std::move(body), {static_cast<std::byte*>(stack), kStackSize}));
}

Fiber::Fiber(std::function<void()> body, std::span<std::byte> stack)
    : body_(std::move(body)), stack_(stack) {
  getcontext(&own_);
  own_.uc_stack.ss_sp = stack_.data();
  own_.uc_stack.ss_size = stack_.size();
  makecontext(&own_, Enter, 0);
}

Fiber::~Fiber() {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  // The frames that never returned are still marked.
  constexpr size_t kFirstFrames = 16 << 10;
  __asan_unpoison_memory_region(stack_.last(kFirstFrames).data(), kFirstFrames);
#endif
  munmap(stack_.data(), stack_.size());
}

void Fiber::Enter() {
  Fiber& self = *resumed;
  kFinishSwitch(nullptr, &self.resumer_stack_, &self.resumer_stack_size_);
  std::exchange(self.body_, nullptr)();
  self.finished_ = true;
  kStartSwitch(nullptr, self.resumer_stack_, self.resumer_stack_size_);
  setcontext(&self.resumer_);
}

void Fiber::Resume() {
  resumed = this;
  void* saved = nullptr;
  kStartSwitch(&saved, stack_.data(), stack_.size());
  Switch(resumer_, own_);
  kFinishSwitch(saved, nullptr, nullptr);
}

void Fiber::Suspend() {
  void* saved = nullptr;
  kStartSwitch(&saved, resumer_stack_, resumer_stack_size_);
  Switch(own_, resumer_);
  kFinishSwitch(saved, &resumer_stack_, &resumer_stack_size_);
}

}  // namespace pcomm::internal
