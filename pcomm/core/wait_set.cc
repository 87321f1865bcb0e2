// The wait sets of handles.h.

#include <memory>
#include <optional>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle_checks.h"
#include "pcomm/core/handles.h"
#include "pcomm/progress/ready_list.h"
#include "pcomm/runtime/engine.h"

namespace pcomm::internal {

// A ReadyList that also turns ready when the rank leaves.
class WaitSetState final : public ReadyList {
 public:
  explicit WaitSetState(std::shared_ptr<Engine> engine)
      : ReadyList([this] { engine_->progress().FenceAfterArming(); }),
        engine_(std::move(engine)) {}

  const std::shared_ptr<Engine>& engine() const { return engine_; }

  bool Ready() override {
    engine_->mutex().AssumeHeld();
    return !engine_->status().ok() || ReadyList::Ready();
  }

 private:
  std::shared_ptr<Engine> engine_;
};

namespace {

absl::Status EmptySetError() {
  return absl::FailedPreconditionError(
      "the WaitSet is empty, so it would wait for ever");
}

absl::StatusOr<std::optional<size_t>> SelectLocked(WaitSetState& selector,
                                                   const WaitOptions* wait) {
  Engine& engine = *selector.engine();
  engine.mutex().AssumeHeld();
  if (selector.empty()) return EmptySetError();
  if (wait != nullptr) {
    Deadline deadline(*wait);
    PCOMM_RETURN_IF_ERROR(engine.progress().Await(selector, deadline));
  } else {
    engine.progress().Check(selector);
  }
  PCOMM_RETURN_IF_ERROR(engine.status());
  const std::optional<size_t> key = selector.TakeTurn();
  if (!key && wait != nullptr) {
    return absl::FailedPreconditionError(
        "every member's messages or loans are all held, so it would wait for "
        "ever; drop one, raise the depth, or call FeedOtherThreads");
  }
  return key;
}

}  // namespace

absl::Status AddMember(Handle<WaitSetState>& selector, Member member,
                       size_t key) {
  if (member.waitable == nullptr) return MovedFromError("handle");
  Engine& engine = **member.engine;
  PCOMM_RETURN_IF_ERROR(engine.CheckNotInherited());
  if (selector == nullptr) selector.reset(new WaitSetState(*member.engine));
  if (selector->engine() != *member.engine) {
    return absl::InvalidArgumentError(
        "a WaitSet's members must all belong to one Job");
  }
  const Call call(engine);
  PCOMM_RETURN_IF_ERROR(CheckUnwatched(*member.waitable));
  selector->Add(*member.waitable, key);
  return absl::OkStatus();
}

absl::Status RemoveMember(WaitSetState* selector, Member member) {
  if (member.waitable == nullptr) return MovedFromError("handle");
  Engine& engine = **member.engine;
  PCOMM_RETURN_IF_ERROR(engine.CheckNotInherited());
  const Call call(engine);
  if (selector == nullptr || !selector->Remove(*member.waitable)) {
    return absl::NotFoundError("it is not in the WaitSet");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<size_t>> Select(WaitSetState* selector,
                                             const WaitOptions* wait) {
  if (selector == nullptr) return EmptySetError();
  Engine& engine = *selector->engine();
  PCOMM_RETURN_IF_ERROR(engine.CheckNotInherited());
  const Call call(engine);
  absl::StatusOr<std::optional<size_t>> key = SelectLocked(*selector, wait);
  if (key.ok()) return key;
  return InContext(absl::StrCat("rank ", engine.rank(), ", WaitSet"),
                   key.status());
}

Member AsMember(WaitSetState* selector) {
  if (selector == nullptr) return {};
  return {&selector->engine(), selector};
}

void HandleDeleter::operator()(WaitSetState* selector) const {
  if (selector->engine()->inherited()) return;
  Call call(*selector->engine());
  call.Outlast(selector->engine());
  delete selector;
}

}  // namespace pcomm::internal
