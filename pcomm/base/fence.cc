#include "pcomm/base/fence.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>

namespace pcomm::internal {
namespace {

constinit std::atomic<bool> fences_are_enabled = false;

bool Membarrier(int command) {
  return syscall(SYS_membarrier, command, 0, 0) == 0;
}

// A command that is registered fails only while the kernel is out of memory.
void Insist(int command) {
  while (!Membarrier(command)) usleep(1000);
}

}  // namespace

bool EnableAsymmetricFences() {
  const bool enabled = Membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) &&
                       Membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
  if (enabled) fences_are_enabled.store(true);
  return enabled;
}

void HeavyFence() {
  if (fences_are_enabled.load()) Insist(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

void DrainingFence() {
  FullFence();
  if (!fences_are_enabled.load()) return;
  constexpr auto kTimeToDrain = std::chrono::microseconds(10);
  const auto drained = std::chrono::steady_clock::now() + kTimeToDrain;
  while (std::chrono::steady_clock::now() < drained) CpuRelax();
}

}  // namespace pcomm::internal
