// One rank's part of a job: the protocol's parts, wired together behind one
// lock.

#ifndef PCOMM_RUNTIME_ENGINE_H_
#define PCOMM_RUNTIME_ENGINE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "pcomm/base/mutex.h"
#include "pcomm/base/options.h"
#include "pcomm/channel/inbound.h"
#include "pcomm/channel/outbound.h"
#include "pcomm/memory/budget.h"
#include "pcomm/p2p/point_to_point.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/liveness.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/progress.h"
#include "pcomm/runtime/engine_setup.h"

namespace pcomm::internal {

class Engine final : public std::enable_shared_from_this<Engine>,
                     private CarrierEvents,
                     private GroupTable::Actions {
 public:
  static std::shared_ptr<Engine> Create(EngineSetup setup);

  int rank() const { return rank_; }
  int size() const { return size_; }
  uint64_t job_id() const { return job_id_; }
  int HostOf(int rank) const { return hosts_[rank]; }
  bool shares_host() const { return shares_host_; }
  Platform& platform() const { return *platform_; }
  Progress& progress() { return progress_; }

  // In a forked child the engine is the parent's, and must not be touched.
  bool inherited() const { return ForkDepth() != fork_depth_; }
  absl::Status CheckNotInherited() const {
    return inherited() ? InheritedError() : absl::OkStatus();
  }

  Mutex& mutex() ABSL_LOCK_RETURNED(mutex_) { return mutex_; }
  // OK until this rank starts to leave.
  const absl::Status& status() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return status_;
  }
  PeerTable& peers() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return peers_; }
  Budget& budget() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return budget_; }
  const Liveness& liveness() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return liveness_;
  }
  GroupTable& groups() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return groups_; }
  Outbound& outbound() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return outbound_;
  }
  Inbound& inbound() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return inbound_; }

  PointToPoint& p2p() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return p2p_; }
  bool has_progress_thread() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return join_thread_ != nullptr;
  }

  absl::Status StartProgressThread() ABSL_LOCKS_EXCLUDED(mutex_);
  // After Leave or Abandon.
  void JoinProgressThread() ABSL_LOCKS_EXCLUDED(mutex_);

  // The methods of Job.
  absl::StatusOr<int> ArmDescriptor(Waitable* awaited)
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status Flush(const WaitOptions& wait) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::StatusOr<Traffic> CountTraffic() ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status PollOnce() ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status Leave(const WaitOptions& wait) ABSL_LOCKS_EXCLUDED(mutex_);

  std::vector<WaitDescription> DescribeWaits() ABSL_LOCKS_EXCLUDED(mutex_);

  // Ends all links without a word, so that peers see this rank as failed.
  void Abandon() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  explicit Engine(EngineSetup setup);

  static absl::Status InheritedError();

  // From here on the program's calls fail.
  void EndUse(std::string_view why, Ending ending)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status AwaitMail(Deadline& deadline)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status AwaitDelivery(Safety safe, Deadline& deadline)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status AwaitFlush(const std::vector<int>& peers, Safety safe,
                          Deadline& deadline)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Traffic ReadTraffic() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SayGoodbye() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void Send(int peer, const GroupHelloFrame& frame) override;
  void Send(int peer, const RevokeFrame& frame) override;
  void SendDropped(int peer, uint64_t group) override;
  void OnDropped(const GroupRecord& group) override;
  void OnForgotten(uint64_t group) override;
  void OnMemberDropped(const GroupRecord& group, int peer) override;
  void OnRevoked(const GroupRecord& group) override;

  void OnFrame(int peer, std::string_view bytes) override;
  void OnWritten(int peer, uint64_t token) override;
  void OnLost(int peer, Departure departure,
              const absl::Status& cause) override;

  const int rank_;
  const int size_;
  const uint64_t job_id_;
  const std::vector<int> hosts_;
  const bool shares_host_;  // With another rank.
  const uint64_t fork_depth_ = WatchForks();
  const bool summary_;
  const std::unique_ptr<Platform> platform_;
  Mutex mutex_;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  Telemetry telemetry_ ABSL_GUARDED_BY(mutex_);
  PeerTable peers_ ABSL_GUARDED_BY(mutex_);
  Budget budget_ ABSL_GUARDED_BY(mutex_);
  Liveness liveness_ ABSL_GUARDED_BY(mutex_);
  GroupTable groups_ ABSL_GUARDED_BY(mutex_);
  Outbound outbound_ ABSL_GUARDED_BY(mutex_);
  Inbound inbound_ ABSL_GUARDED_BY(mutex_);
  Progress progress_;
  PointToPoint p2p_ ABSL_GUARDED_BY(mutex_);
  std::function<void()> join_thread_ ABSL_GUARDED_BY(mutex_);
};

// Holds the job's lock for one call of the public API.
class ABSL_SCOPED_LOCKABLE Call {
 public:
  [[gnu::always_inline]] explicit Call(Engine& engine)
      ABSL_EXCLUSIVE_LOCK_FUNCTION(engine.mutex())
      : mutex_(engine.mutex()) {
    engine.platform().Checkpoint();
    engine.mutex().lock();
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  [[gnu::always_inline]] ~Call() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

  // Takes what may be the last reference to the engine, which has to outlive
  // its own lock.
  void Outlast(std::shared_ptr<Engine> engine) { engine_ = std::move(engine); }

 private:
  std::shared_ptr<Engine> engine_;
  Mutex& mutex_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_RUNTIME_ENGINE_H_
