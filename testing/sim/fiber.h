#ifndef PCOMM_TESTING_SIM_FIBER_H_
#define PCOMM_TESTING_SIM_FIBER_H_

#include <ucontext.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "absl/status/statusor.h"

namespace pcomm::internal {

// A function with a stack of its own, which runs only when it is resumed.
class Fiber {
 public:
  static absl::StatusOr<std::unique_ptr<Fiber>> Create(
      std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // Runs the body until it calls Suspend or returns.
  void Resume();
  void Suspend();

  bool finished() const { return finished_; }

 private:
  Fiber(std::function<void()> body, std::span<std::byte> stack);
  static void Enter();

  std::function<void()> body_;
  std::span<std::byte> stack_;
  ucontext_t own_ = {};
  ucontext_t resumer_ = {};
  // For AddressSanitizer, which has to be told of every change of stack.
  const void* resumer_stack_ = nullptr;
  size_t resumer_stack_size_ = 0;
  bool finished_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_TESTING_SIM_FIBER_H_
