#include "pcomm/torch/interrupts.h"

#include <atomic>
#include <csignal>

namespace pcomm::torch_internal {
namespace {

std::atomic<unsigned> interrupts = 0;
std::atomic<void (*)(int)> pythons_handler = nullptr;

void CountAndPassOn(int signal) {
  pythons_handler.load()(signal);
  ++interrupts;
}

}  // namespace

unsigned CountInterrupts() {
  struct sigaction action = {};
  sigaction(SIGINT, nullptr, &action);
  const auto handler = action.sa_handler;
  if (pythons_handler == nullptr && handler != SIG_DFL && handler != SIG_IGN &&
      (action.sa_flags & SA_SIGINFO) == 0) {
    pythons_handler = handler;
  }
  // Another library's handler may pass signals on to this one, and must stay.
  if (handler != nullptr && handler == pythons_handler) {
    action.sa_handler = CountAndPassOn;
    sigaction(SIGINT, &action, nullptr);
  }
  return interrupts;
}

}  // namespace pcomm::torch_internal
