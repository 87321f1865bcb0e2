#include "pcomm/runtime/runtime.h"

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "pcomm/base/mutex.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/memory/storage.h"
#include "pcomm/runtime/engine_setup.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {

std::shared_ptr<Runtime> Runtime::Create(EngineSetup setup) {
  return {new Runtime(std::move(setup)), [](Runtime* runtime) {
            if (runtime->inherited()) return;
            runtime->Abandon();
            delete runtime;
          }};
}

Runtime::Runtime(EngineSetup setup)
    : rank_(setup.rank),
      job_id_(setup.job_id),
      hosts_(std::move(setup.hosts)),
      platform_(std::move(setup.platform)),
      engine_(setup, mutex_, *platform_, hosts_),
      tracer_(engine_.peers().telemetry().tracer()) {
  if (platform_->has_asymmetric_fences()) mutex_.BiasToThisThread();
}

absl::Status Runtime::StartProgressThread() {
  const MutexLock lock(mutex_);
  PCOMM_ASSIGN_OR_RETURN(join_thread_,
                         platform_->Spawn([runtime = shared_from_this()] {
                           const MutexLock held(runtime->mutex_);
                           runtime->engine_.progress().RunInBackground();
                         }));
  has_progress_thread_ = true;
  return absl::OkStatus();
}

void Runtime::Abandon() {
  if (inherited()) return;
  const MutexLock lock(mutex_);
  engine_.Abandon(absl::FailedPreconditionError("this rank's Job was dropped"));
  engine_.progress().WakeSleepers();
}

void Runtime::JoinProgressThread() {
  if (inherited()) return;
  std::function<void()> join;
  {
    const MutexLock lock(mutex_);
    std::swap(join, join_thread_);
  }
  if (join) join();
}

std::vector<WaitDescription> Runtime::DescribeWaits() {
  const MutexLock lock(mutex_);
  return engine_.progress().DescribeWaits();
}

void Runtime::Release(std::shared_ptr<Storage> storage) {
  if (inherited()) {
    // A child must not touch its parent's pools, so it keeps the storage for
    // ever.
    thread_local auto* const kept = new std::vector<std::shared_ptr<Storage>>();
    return kept->push_back(std::move(storage));
  }
  // The caller's own memory may take long to free, so that goes after the lock.
  const std::shared_ptr<void> foreign =
      storage->block() == nullptr ? storage->owner() : nullptr;
  Call call(*this);
  call.KeepQuiet();
  storage.reset();
  call->progress().Scrub();
}

}  // namespace pcomm::internal
