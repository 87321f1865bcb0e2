// A context is what a group keeps for its collectives. It runs them one after
// the other, in the order in which they were started.
//
// One party at a time has the turn, and with it the routes and the queue:
//
//              Run, Start, Await         blocked_on is ready
//   kCaller <-------------------- kNone --------------------> kBackground
//           -------------------->       <--------------------
//                   Leave                       Leave
//
// Whoever leaves first advances the started operations as far as they go
// without waiting, and has the engine watch the route that blocks them.

#ifndef PCOMM_COLLECTIVE_CONTEXT_H_
#define PCOMM_COLLECTIVE_CONTEXT_H_

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/call_shape.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/operation.h"
#include "pcomm/collective/plan_identity.h"
#include "pcomm/collective/planner.h"
#include "pcomm/collective/routes.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"
#include "pcomm/core/condition.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/named_call.h"
#include "pcomm/core/watcher.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::collective_internal {

struct PreparedCall;

class CollectiveContext
    : public std::enable_shared_from_this<CollectiveContext> {
 public:
  // Returns the group's context, which is made on first use. It lives as long
  // as the group, or as a plan that shares it.
  static absl::StatusOr<CollectiveContext*> Of(GroupState* group);

  CollectiveContext(internal::Handle<GroupState> group,
                    std::span<const int> host_of);
  ~CollectiveContext();

  const Topology& topology() const { return topology_; }
  PlanRegistry& plans() { return plans_; }

  // Returns a private twin of the user's group, in which collectives and halo
  // plans open their channels.
  GroupState* group() { return group_.get(); }
  // Gives each member the same sequence of numbers, for the names of channels.
  uint64_t NextSerial() { return ++last_serial_; }

  // Waits for all started operations, and then runs the schedule that `plan`
  // writes. Any error fails the context, with one exception: if the ranks'
  // counts differ and `counts_differ` is given, that is set, and the result is
  // OK.
  absl::Status Run(const CollectiveArgs& args, ArgumentCheck check,
                   absl::FunctionRef<void(Planner&)> plan,
                   const CollectiveBuffers& buffers, const Deadline& deadline,
                   bool* counts_differ = nullptr);

  // Does the same for a broadcast, or else a reduction, of up to kSmallTransfer
  // bytes, which ride on the argument check. `in` is `out`, or does not overlap
  // it. RunCheckDirectly says why this has a way of its own.
  absl::Status RunInCheck(const CollectiveArgs& args, ConstByteSpan in,
                          ByteSpan out, const Deadline& deadline);

  // Does the same without the check, for a group on one host; see one_way.h.
  absl::Status RunOneWay(const CollectiveArgs& args, ConstByteSpan in,
                         ByteSpan out, const Deadline& deadline);

  // Starts `planned` on `buffers`, and does not wait. The operation advances
  // from now on, also within other calls of this rank. It must not be running,
  // and `planned` and the buffers' memory must live until it has ended or the
  // context has dropped its pointer. If `plan` is given, the argument check
  // also finds out whether ranks have crossed their plans.
  absl::Status Start(std::shared_ptr<CollectiveOperation> operation,
                     const PlannedCollective& planned,
                     const CollectiveBuffers& buffers,
                     PlanRegistry::Entry* plan = nullptr);

  // Returns whether a started operation has ended, which it need not have with
  // kDoNotWait. A wait that gives up does not fail the context.
  absl::StatusOr<bool> Await(const CollectiveOperation& operation,
                             const Deadline& deadline);

  // Stops a started operation that has not ended, which fails the context. No
  // thread touches its buffers afterwards.
  void Abandon(const CollectiveOperation& operation);

  // Returns a condition that holds while `is_started` does and Await would not
  // wait. The context and both arguments must outlive it.
  internal::Handle<internal::ConditionState> NewEndOf(
      const CollectiveOperation& operation, const bool& is_started);

  // These keep the calls of scopes for use again, and are thread-safe. Take
  // returns null if there is none.
  std::shared_ptr<PreparedCall> TakeSpareCall();
  void KeepSpareCall(std::shared_ptr<PreparedCall> call);

  // Ends the waits of all members, for good. Returns the error to report, which
  // is that of an earlier failure if there was any. It is thread-safe.
  absl::Status Fail(std::string_view activity, const absl::Status& cause);

  // Returns an error once this rank has called Fail. It is thread-safe.
  absl::Status status() {
    return failed_.load(std::memory_order_acquire) ? EarlierFailure()
                                                   : absl::OkStatus();
  }

 private:
  // Says who may use the members below `user_`. A mutex would not do, because
  // the background also comes by within the caller's own waits.
  enum class User { kNone, kCaller, kBackground };

  absl::Status EarlierFailure();

  // `verb` goes before the collective's name.
  internal::CallFacts FactsOf(std::string_view verb, const CollectiveArgs& args,
                              size_t input_size) const;

  // A caller's turn lies between an Enter that succeeds and Leave.
  absl::Status Enter(Collective collective,
                     ArgumentCheck check = ArgumentCheck::kRun);
  void Leave();

  void HandToBackground();
  void StopWatching();
  // Takes the turn once the background has left. Returns false if another
  // caller has it.
  bool OutwaitBackground();
  void RunInBackground();

  // Calls `body` in a turn, after all started operations, and then flushes.
  template <typename Body>
  absl::Status RunInTurn(const CollectiveArgs& args, ArgumentCheck check,
                         size_t input_size, const Deadline& deadline,
                         Body body);
  // Stands in for RunInCheck while the check's channels are new. Only a
  // schedule can pause until a peer has accepted a channel, and then go on.
  absl::Status OpenCheck(const CollectiveArgs& args, ConstByteSpan in,
                         ByteSpan out, const Deadline& deadline);
  absl::Status Enqueue(std::shared_ptr<CollectiveOperation> operation,
                       const PlannedCollective& planned,
                       const CollectiveBuffers& buffers,
                       PlanRegistry::Entry* plan);
  absl::StatusOr<bool> AwaitInTurn(const CollectiveOperation& operation,
                                   const Deadline& deadline);
  // Advances the started operations up to `last`, or all if that is null, and
  // returns whether they have ended.
  absl::StatusOr<bool> Drain(const CollectiveOperation* last,
                             const Deadline& deadline);
  // Drains without waiting, and has the background go on where that stops.
  absl::Status DrainAndWatch();

  internal::Handle<GroupState> group_;
  const Topology topology_;
  std::atomic<uint64_t> last_serial_ = 0;
  std::atomic<bool> failed_ = false;
  // A blocking call has been through the argument check, and opened its routes.
  std::atomic<bool> check_is_open_ = false;
  std::atomic<bool> has_had_start_ = false;
  PlanRegistry plans_;
  std::mutex spare_calls_mutex_;
  std::vector<std::shared_ptr<PreparedCall>> spare_calls_;

  std::atomic<User> user_ = User::kNone;
  Routes routes_;
  // All members number their checked collectives alike; see plan_identity.h.
  uint64_t last_run_ = 0;
  // Blocking calls reuse these three, and so allocate nothing.
  Planner planner_;
  Schedule schedule_;
  CollectiveOperation blocking_;
  std::list<std::shared_ptr<CollectiveOperation>> started_;
  // The queue's empty nodes wait here to be used again.
  std::list<std::shared_ptr<CollectiveOperation>> spare_nodes_;
  // This watches routes_.blocked_on() while operations are started and nobody
  // has the turn.
  internal::Handle<internal::WatcherState> watcher_;
  bool is_watching_ = false;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_CONTEXT_H_
