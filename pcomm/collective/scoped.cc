#include "pcomm/collective/scoped.h"

#include <utility>

#include "pcomm/base/status_macros.h"
#include "pcomm/collective/context.h"
#include "pcomm/collective/prepared_call.h"

namespace pcomm::collective_internal {
namespace {

// A context keeps such a call between two uses, and the call keeps the context
// during one.
class ScopedCall final : public PreparedCall, public internal::ScopedWork {
 public:
  using PreparedCall::PreparedCall;

  static absl::StatusOr<ScopedWork*> Start(CollectiveContext& context,
                                           DeferredCall& deferred) {
    // A context has no other spare calls.
    auto call = std::static_pointer_cast<ScopedCall>(context.TakeSpareCall());
    if (call == nullptr)
      call = std::make_shared<ScopedCall>(context.topology());
    const absl::Status prepared =
        call->Prepare(deferred.call, std::move(deferred.function));
    if (!prepared.ok()) {
      return deferred.call.check == ArgumentCheck::kSkip
                 ? prepared
                 : context.Fail(NameOf(deferred.call.collective), prepared);
    }
    PCOMM_RETURN_IF_ERROR(
        context.Start({call, &call->operation}, call->planned, call->buffers));
    ScopedCall& started = *call;
    started.context_ = context.shared_from_this();
    started.self_ = std::move(call);
    return &started;
  }

  absl::StatusOr<bool> Await(const Deadline& deadline) override {
    // Another thread may be in a later collective by now.
    if (!deadline.waits() && operation.ended()) return true;
    return context_->Await(operation, deadline);
  }

  internal::WaitTarget wait_target() override {
    static constexpr bool kIsStarted = true;
    if (end_ == nullptr) end_ = context_->NewEndOf(operation, kIsStarted);
    return WaitTargetOf(end_.get());
  }

  void Release() override {
    const std::shared_ptr<CollectiveContext> context = std::move(context_);
    context->Abandon(operation);
    end_.reset();
    function.reset();
    context->KeepSpareCall(std::move(self_));
  }

 private:
  std::shared_ptr<CollectiveContext> context_;
  std::shared_ptr<ScopedCall> self_;
  internal::Handle<internal::ConditionState> end_;
};

absl::StatusOr<internal::ScopedWork*> StartWork(
    const internal::ScopeState& scope, GroupState* group,
    DeferredCall& deferred) {
  PCOMM_ASSIGN_OR_RETURN(CollectiveContext* const context,
                         CollectiveContext::Of(group));
  PCOMM_RETURN_IF_ERROR(context->status());
  for (const void* const owner : deferred.owners) {
    const absl::Status lasts = CheckOutlives(scope, owner);
    // The other ranks would wait for a collective that this one cannot start.
    if (!lasts.ok())
      return context->Fail(NameOf(deferred.call.collective), lasts);
  }
  return ScopedCall::Start(*context, deferred);
}

}  // namespace

absl::StatusOr<internal::ScopedWork*> StartWork(GroupState* group,
                                                const CollectiveCall& call) {
  PCOMM_ASSIGN_OR_RETURN(CollectiveContext* const context,
                         CollectiveContext::Of(group));
  DeferredCall deferred = {call};
  return ScopedCall::Start(*context, deferred);
}

internal::TaskId StartInScope(internal::ScopeState& scope, GroupState* group,
                              DeferredCall&& deferred) {
  return AddWork(scope, StartWork(scope, group, deferred));
}

}  // namespace pcomm::collective_internal
