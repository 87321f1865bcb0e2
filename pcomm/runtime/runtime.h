// A runtime is one rank's part of a job: an engine, the lock that guards it,
// and the progress thread. Every handle shares it, so it lives as long as any
// does.

#ifndef PCOMM_RUNTIME_RUNTIME_H_
#define PCOMM_RUNTIME_RUNTIME_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "pcomm/base/assertion.h"
#include "pcomm/base/mutex.h"
#include "pcomm/base/platform.h"
#include "pcomm/memory/storage.h"
#include "pcomm/progress/progress.h"
#include "pcomm/ring/gate.h"
#include "pcomm/runtime/engine.h"
#include "pcomm/runtime/engine_setup.h"
#include "pcomm/telemetry/tracer.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {

class Runtime final : public std::enable_shared_from_this<Runtime>,
                      public StorageKeeper {
 public:
  static std::shared_ptr<Runtime> Create(EngineSetup setup);

  // No call needs the lock, and those that take it say so.

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(hosts_.size()); }
  uint64_t job_id() const { return job_id_; }
  int HostOf(int rank) const { return hosts_[rank]; }
  Platform& platform() const { return *platform_; }
  Tracer* tracer() const { return tracer_; }  // It is null without a trace.

  // In a forked child the runtime is the parent's, and must not be touched.
  bool inherited() const { return ForkDepth() != fork_depth_; }

  // Only what Progress says needs no lock may be called on the result.
  Progress& progress() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return engine_.progress();
  }

  bool has_progress_thread() const { return has_progress_thread_; }

  // Call this once at most, before the runtime is shared with another thread.
  absl::Status StartProgressThread();

  // Takes the lock, and has the engine abandon the job. It does nothing in a
  // forked child. Unlike a Call, it lets no simulated time pass.
  void Abandon() ABSL_LOCKS_EXCLUDED(mutex_);

  // Waits for the progress thread's end, which follows Leave or Abandon.
  void JoinProgressThread();

  // Takes the lock, and says what the rank's threads are waiting for.
  std::vector<WaitDescription> DescribeWaits() ABSL_LOCKS_EXCLUDED(mutex_);

  // Takes the lock, and frees the storage's memory in steps.
  void Release(std::shared_ptr<Storage> storage) override;

 private:
  friend class Call;

  explicit Runtime(EngineSetup setup);

  const int rank_;
  const uint64_t job_id_;
  const std::vector<int> hosts_;
  const uint64_t fork_depth_ = WatchForks();
  const std::unique_ptr<Platform> platform_;
  bool has_progress_thread_ = false;

  Mutex mutex_;
  Engine engine_ ABSL_GUARDED_BY(mutex_);
  std::function<void()> join_thread_ ABSL_GUARDED_BY(mutex_);
  Tracer* const tracer_;
};

// A call is the entry guard: it holds the job's lock, and is the only way to
// the engine. On its way out it wakes the threads that sleep, since it may have
// ended their waits. The runtime must not be inherited.
class ABSL_SCOPED_LOCKABLE Call {
 public:
  [[gnu::always_inline]] explicit Call(Runtime& runtime)
      ABSL_EXCLUSIVE_LOCK_FUNCTION(runtime.mutex_)
      : mutex_(runtime.mutex_), engine_(runtime.engine_) {
    PCOMM_ASSERT(!runtime.inherited());
    runtime.platform().Checkpoint();
    runtime.mutex_.lock();
  }

  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  [[gnu::always_inline]] ~Call() ABSL_UNLOCK_FUNCTION() {
    if (wakes_) engine_.progress().WakeSleepers();
    mutex_.unlock();
  }

  Engine* operator->() const { return &engine_; }
  Engine& operator*() const { return engine_; }

  // Skips the wake-up. That is for calls that a program repeats in a tight
  // loop, and that end no other thread's wait but through Progress, which wakes
  // them.
  void KeepQuiet() { wakes_ = false; }

  // Takes what may be the last reference to the runtime, which has to outlive
  // its own lock.
  void Outlast(std::shared_ptr<void> runtime) { runtime_ = std::move(runtime); }

 private:
  std::shared_ptr<void> runtime_;
  Mutex& mutex_;
  Engine& engine_;
  bool wakes_ = true;
};

}  // namespace pcomm::internal

#endif  // PCOMM_RUNTIME_RUNTIME_H_
