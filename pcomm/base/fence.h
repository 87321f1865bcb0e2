// Asymmetric fences. Two threads that each store and then load what the other
// stored both need a full fence in between. Here the frequent side uses only
// LightFence, and the rare side pays for both with HeavyFence.

#ifndef PCOMM_BASE_FENCE_H_
#define PCOMM_BASE_FENCE_H_

#include <atomic>

namespace pcomm::internal {

// Prepares this process for heavy fences. Returns false
// where the kernel refuses; the fences must then not be used. Takes
// milliseconds once the process has a second thread.
bool EnableAsymmetricFences();

inline void LightFence() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

// Both sides use this fence where the kernel offers no asymmetric ones.
inline void FullFence() { std::atomic_thread_fence(std::memory_order_seq_cst); }

// Acts as a full fence in every running thread of this process. It does nothing
// in a process that is not enabled. Only the simulator calls it there, and
// simulated threads need no fence, since they share one real thread.
void HeavyFence();

// Stands in for HeavyFence against other processes, where that would interrupt
// every core that runs a rank. It is a full fence, and then waits for far
// longer than a core takes to drain its stores. No manual promises such a time,
// so progress/arming_fence.h backs it up.
void DrainingFence();

// Asks for a cache line that is about to be written.
inline void PrefetchForWriting(const void* address) {
#if defined(__x86_64__)
  // Compilers emit it only for a named processor; those without it ignore it.
  asm("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

// Tells the processor that the thread is in a spin loop.
inline void CpuRelax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Delays an end of a stream that has caught up with the other. Looking again at
// once would take each cache line away from the other end while it is in use.
inline void FallBehind() {
  constexpr int kPauses = 32;
  for (int i = 0; i < kPauses; ++i) CpuRelax();
}

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_FENCE_H_
