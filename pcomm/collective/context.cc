#include "pcomm/collective/context.h"

#include <atomic>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/call_shape.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/executor.h"
#include "pcomm/collective/operation.h"
#include "pcomm/collective/plan_identity.h"
#include "pcomm/collective/planner.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/watcher.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::collective_internal {
namespace {

using Attachment = absl::StatusOr<std::shared_ptr<CollectiveContext>>;

[[gnu::noinline]] Attachment NewContext(GroupState* group) {
  PCOMM_ASSIGN_OR_RETURN(internal::Handle<GroupState> twin,
                         NewTwin(group, "collectives"));
  PCOMM_ASSIGN_OR_RETURN(const std::vector<int> hosts, HostsOf(group));
  return std::make_shared<CollectiveContext>(std::move(twin), hosts);
}

}  // namespace

absl::StatusOr<CollectiveContext*> CollectiveContext::Of(GroupState* group) {
  if (ABSL_PREDICT_FALSE(group == nullptr)) {
    return internal::MovedFromError("Group");
  }
  const auto& context = *static_cast<Attachment*>(internal::AttachmentOf(
      *group, [&] { return std::make_shared<Attachment>(NewContext(group)); }));
  if (ABSL_PREDICT_FALSE(!context.ok())) return context.status();
  return context->get();
}

CollectiveContext::CollectiveContext(internal::Handle<GroupState> group,
                                     std::span<const int> host_of)
    : group_(std::move(group)),
      topology_(RankIn(group_.get()), host_of),
      routes_(*group_, topology_),
      planner_(topology_) {}

CollectiveContext::~CollectiveContext() { OutwaitBackground(); }

[[gnu::noinline]] absl::Status CollectiveContext::Fail(
    std::string_view activity, const absl::Status& cause) {
  absl::Status own = internal::InContext(activity, cause);
  // A channel may end cleanly, but for a collective that is a failure.
  if (absl::IsOutOfRange(own)) {
    own = absl::UnavailableError(
        absl::StrCat(own.message(), ", as its rank has left the job"));
  }
  // The others must not take this for a wait of theirs that can be repeated.
  const absl::Status shared =
      internal::GaveUp(own) ? absl::AbortedError(own.message()) : own;
  const absl::Status first = internal::Revoke(*group_, shared);
  failed_.store(true, std::memory_order_release);
  return first == shared ? own : first;
}

[[gnu::noinline]] absl::Status CollectiveContext::EarlierFailure() {
  // The group is revoked by now, so this only looks the cause up.
  return internal::InContext("the group's collectives have failed",
                             internal::Revoke(*group_, absl::AbortedError("")));
}

[[gnu::noinline]] internal::CallFacts CollectiveContext::FactsOf(
    std::string_view verb, const CollectiveArgs& args,
    size_t input_size) const {
  internal::CallFacts facts = {
      .name = absl::StrCat(verb, NameOf(args.collective)),
      .site = internal::SiteOfTwin(group_.get()),
      .detail = DescribeArguments(args),
      .hides_channels = true};
  // The ranks of an uneven collective agree on no size.
  if (args.collective != Collective::kBarrier)
    facts.bytes = args.size > 0 ? args.size : input_size;
  return facts;
}

inline void CollectiveContext::StopWatching() {
  if (ABSL_PREDICT_FALSE(is_watching_)) PauseWatcher(*watcher_);
  is_watching_ = false;
}

inline absl::Status CollectiveContext::Enter(Collective collective,
                                             ArgumentCheck check) {
  // An atomic update would wait until the last call's posts have left this
  // core, so that unchecked calls could not overlap. Without started operations
  // it would only catch a second thread, which is misuse.
  if (check == ArgumentCheck::kSkip &&
      !has_had_start_.load(std::memory_order_relaxed) &&
      user_.load(std::memory_order_acquire) == User::kNone) {
    user_.store(User::kCaller, std::memory_order_relaxed);
    return absl::OkStatus();
  }
  User user = User::kNone;
  if (ABSL_PREDICT_FALSE(!user_.compare_exchange_strong(
          user, User::kCaller, std::memory_order_acquire)) &&
      !OutwaitBackground()) {
    return Fail(NameOf(collective),
                absl::FailedPreconditionError(
                    "another thread is in a collective of this group; give "
                    "each thread a Subgroup of its own"));
  }
  StopWatching();
  return absl::OkStatus();
}

[[gnu::noinline]] bool CollectiveContext::OutwaitBackground() {
  for (User user = User::kNone; !user_.compare_exchange_strong(
           user, User::kCaller, std::memory_order_acquire);
       user = User::kNone) {
    if (user == User::kCaller) return false;
    YieldIn(*group_);
  }
  return true;
}

inline void CollectiveContext::Leave() {
  if (ABSL_PREDICT_FALSE(!started_.empty())) HandToBackground();
  user_.store(User::kNone, std::memory_order_release);
}

[[gnu::noinline]] void CollectiveContext::HandToBackground() {
  if (!failed_.load(std::memory_order_acquire)) {
    // Whoever awaits the operation gets the error.
    if (const absl::Status status = DrainAndWatch(); !status.ok()) {
      Fail(NameOf(started_.front()->args().collective), status).IgnoreError();
    }
  }
  if (!is_watching_) started_.clear();
}

void CollectiveContext::RunInBackground() {
  if (User user = User::kNone; user_.compare_exchange_strong(
          user, User::kBackground, std::memory_order_acquire)) {
    StopWatching();
    Leave();
  }
}

absl::Status CollectiveContext::DrainAndWatch() {
  PCOMM_ASSIGN_OR_RETURN(const bool drained, Drain(nullptr, kDoNotWait));
  if (drained) return absl::OkStatus();
  if (watcher_ == nullptr) {
    PCOMM_ASSIGN_OR_RETURN(
        watcher_,
        internal::Watch(routes_.blocked_on(), [this] { RunInBackground(); }));
  } else {
    PCOMM_RETURN_IF_ERROR(ResumeWatcher(*watcher_, routes_.blocked_on()));
  }
  is_watching_ = true;
  return absl::OkStatus();
}

[[gnu::noinline]] absl::StatusOr<bool> CollectiveContext::Drain(
    const CollectiveOperation* last, const Deadline& deadline) {
  while (!started_.empty() && (last == nullptr || !last->ended())) {
    PCOMM_ASSIGN_OR_RETURN(const bool ended,
                           Advance(routes_, *started_.front(), deadline));
    if (!ended) return false;
    started_.front().reset();
    spare_nodes_.splice(spare_nodes_.begin(), started_, started_.begin());
  }
  return true;
}

template <typename Body>
absl::Status CollectiveContext::RunInTurn(const CollectiveArgs& args,
                                          ArgumentCheck check,
                                          size_t input_size,
                                          const Deadline& deadline, Body body) {
  const internal::NamedCall named(deadline, [this, &args, input_size] {
    return FactsOf("", args, input_size);
  });
  PCOMM_RETURN_IF_ERROR(status());
  PCOMM_RETURN_IF_ERROR(Enter(args.collective, check));
  absl::Status result = [&] {
    if (ABSL_PREDICT_FALSE(!started_.empty())) {
      PCOMM_RETURN_IF_ERROR(Drain(nullptr, deadline).status());
    }
    PCOMM_RETURN_IF_ERROR(body());
    return routes_.Flush(deadline);
  }();
  if (ABSL_PREDICT_FALSE(!result.ok())) {
    result = Fail(NameOf(args.collective), result);
  }
  Leave();
  return result;
}

absl::Status CollectiveContext::Run(const CollectiveArgs& args,
                                    ArgumentCheck check,
                                    absl::FunctionRef<void(Planner&)> plan,
                                    const CollectiveBuffers& buffers,
                                    const Deadline& deadline,
                                    bool* counts_differ) {
  return RunInTurn(args, check, buffers.in.size(), deadline, [&] {
    planner_.Begin(schedule_, args, check);
    plan(planner_);
    PCOMM_RETURN_IF_ERROR(blocking_.Bind(args, schedule_, buffers));
    const absl::StatusOr<bool> ended = Advance(routes_, blocking_, deadline);
    if (counts_differ != nullptr && blocking_.counts_differ()) {
      *counts_differ = true;
      return routes_.board() != nullptr && routes_.board()->has_buffer()
                 ? routes_.board()->ReturnBuffer(deadline).status()
                 : absl::OkStatus();
    }
    PCOMM_RETURN_IF_ERROR(ended.status());
    if (schedule_.checked()) {
      ++last_run_;
      check_is_open_.store(true, std::memory_order_relaxed);
    }
    return absl::OkStatus();
  });
}

absl::Status CollectiveContext::RunInCheck(const CollectiveArgs& args,
                                           ConstByteSpan in, ByteSpan out,
                                           const Deadline& deadline) {
  if (ABSL_PREDICT_FALSE(!check_is_open_.load(std::memory_order_relaxed))) {
    return OpenCheck(args, in, out, deadline);
  }
  return RunInTurn(args, ArgumentCheck::kRun, in.size(), deadline, [&] {
    // A started operation may have opened a channel that a peer waits for.
    if (!routes_.channels().all_accepted()) {
      PCOMM_RETURN_IF_ERROR(routes_.channels().AwaitAcceptance(deadline));
    }
    ++last_run_;
    blocking_.news().choices.Reset();
    blocking_.news().limit = {};
    return RunCheckDirectly(routes_, args, blocking_.news(), in, out, deadline);
  });
}

absl::Status CollectiveContext::RunOneWay(const CollectiveArgs& args,
                                          ConstByteSpan in, ByteSpan out,
                                          const Deadline& deadline) {
  return RunInTurn(args, ArgumentCheck::kSkip, in.size(), deadline, [&] {
    PCOMM_RETURN_IF_ERROR(routes_.ProvideBoard());
    return RunOneWayDirectly(routes_, args, blocking_.news(), in, out,
                             deadline);
  });
}

ABSL_ATTRIBUTE_NOINLINE absl::Status CollectiveContext::OpenCheck(
    const CollectiveArgs& args, ConstByteSpan in, ByteSpan out,
    const Deadline& deadline) {
  const auto plan = [&](Planner& planner) {
    const Slice output = {BufferId::kOutput, 0, out.size()};
    if (args.collective == Collective::kBroadcast) {
      planner.Broadcast(output, args.root);
    } else {
      planner.AllReduce({BufferId::kInput, 0, in.size()}, output);
    }
  };
  return Run(args, ArgumentCheck::kRun, plan, {in, out}, deadline);
}

absl::Status CollectiveContext::Start(
    std::shared_ptr<CollectiveOperation> operation,
    const PlannedCollective& planned, const CollectiveBuffers& buffers,
    PlanRegistry::Entry* plan) {
  const internal::TracedCall traced(
      [&] { return FactsOf("Start ", planned.args, buffers.in.size()); });
  PCOMM_RETURN_IF_ERROR(status());
  has_had_start_.store(true, std::memory_order_relaxed);
  PCOMM_RETURN_IF_ERROR(Enter(planned.args.collective));
  absl::Status result = Enqueue(std::move(operation), planned, buffers, plan);
  // The other ranks would wait for an operation that this one cannot start.
  if (!result.ok()) result = Fail(NameOf(planned.args.collective), result);
  Leave();
  return result;
}

absl::Status CollectiveContext::Enqueue(
    std::shared_ptr<CollectiveOperation> operation,
    const PlannedCollective& planned, const CollectiveBuffers& buffers,
    PlanRegistry::Entry* plan) {
  if (ABSL_PREDICT_FALSE(buffers.in.size() != planned.in_size ||
                         buffers.out.size() != planned.out_size)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "on rank ", topology_.rank(), ", in and out have ", buffers.in.size(),
        " and ", buffers.out.size(), " bytes, but the plan is for ",
        planned.in_size, " and ", planned.out_size));
  }
  PCOMM_RETURN_IF_ERROR(
      operation->Bind(planned.args, planned.schedule, buffers));
  if (planned.schedule.checked()) {
    ++last_run_;
    if (plan != nullptr)
      operation->news().choices.Reset(
          plan->Choose(topology_.rank(), last_run_));
  }
  if (spare_nodes_.empty()) spare_nodes_.emplace_back();
  started_.splice(started_.end(), spare_nodes_, spare_nodes_.begin());
  started_.back() = std::move(operation);
  return absl::OkStatus();
}

absl::StatusOr<bool> CollectiveContext::Await(
    const CollectiveOperation& operation, const Deadline& deadline) {
  const internal::NamedCall named(deadline, [&] {
    return FactsOf("Wait for ", operation.args(), operation.input_size());
  });
  PCOMM_RETURN_IF_ERROR(Enter(operation.args().collective));
  absl::StatusOr<bool> ended = AwaitInTurn(operation, deadline);
  Leave();
  return ended;
}

absl::StatusOr<bool> CollectiveContext::AwaitInTurn(
    const CollectiveOperation& operation, const Deadline& deadline) {
  if (!operation.ended()) PCOMM_RETURN_IF_ERROR(status());
  absl::Status result = Drain(&operation, deadline).status();
  if (result.ok() && deadline.waits()) result = routes_.Flush(deadline);
  if (result.ok()) return operation.ended();
  const std::string_view name = NameOf(operation.args().collective);
  return internal::GaveUp(result) ? internal::InContext(name, result)
                                  : Fail(name, result);
}

void CollectiveContext::Abandon(const CollectiveOperation& operation) {
  if (operation.ended()) return;
  Fail(NameOf(operation.args().collective),
       absl::AbortedError(absl::StrCat("rank ", topology_.rank(),
                                       " has given it up before its end")))
      .IgnoreError();
  // Another thread's collective may be advancing the operation, and now fails.
  while (!OutwaitBackground()) YieldIn(*group_);
  StopWatching();
  Leave();
}

internal::Handle<internal::ConditionState> CollectiveContext::NewEndOf(
    const CollectiveOperation& operation, const bool& is_started) {
  return internal::NewCondition(
      *group_, [this, &operation, &is_started](auto /*is_ready*/) {
        return is_started &&
               (operation.ended() || failed_.load(std::memory_order_acquire));
      });
}

std::shared_ptr<PreparedCall> CollectiveContext::TakeSpareCall() {
  const std::lock_guard lock(spare_calls_mutex_);
  if (spare_calls_.empty()) return nullptr;
  std::shared_ptr<PreparedCall> call = std::move(spare_calls_.back());
  spare_calls_.pop_back();
  return call;
}

void CollectiveContext::KeepSpareCall(std::shared_ptr<PreparedCall> call) {
  const std::lock_guard lock(spare_calls_mutex_);
  spare_calls_.push_back(std::move(call));
}

}  // namespace pcomm::collective_internal
