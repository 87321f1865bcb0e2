#include "pcomm/base/fence.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace pcomm::internal {
namespace {

constinit std::atomic<bool> fences_are_enabled = false;

bool Membarrier(int command) {
  return syscall(SYS_membarrier, command, 0, 0) == 0;
}

}  // namespace

bool EnableAsymmetricFences() {
  const bool enabled = Membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED) &&
                       Membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED);
  if (enabled) fences_are_enabled.store(true);
  return enabled;
}

void HeavyFence() {
  if (!fences_are_enabled.load()) return;
  // Having worked once, it fails only while the kernel is out of memory.
  while (!Membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED)) usleep(1000);
}

}  // namespace pcomm::internal
