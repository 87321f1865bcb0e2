// The wait sets of handles.h.

#include <memory>
#include <optional>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/engine/engine.h"
#include "pcomm/engine/handles.h"
#include "pcomm/engine/ready_list.h"

namespace pcomm::internal {

// A ReadyList that also turns ready when the rank leaves.
class Selector final : public Waitable {
 public:
  explicit Selector(std::shared_ptr<Engine> engine)
      : engine_(std::move(engine)),
        members_([this] { engine_->progress().FenceAfterArming(); }) {}

  const std::shared_ptr<Engine>& engine() const { return engine_; }
  ReadyList& members() { return members_; }

  bool Ready() override {
    engine_->mutex().AssumeHeld();
    return !engine_->status().ok() || members_.Ready();
  }
  bool Stuck() override { return members_.Stuck(); }
  Arming Arm() override { return members_.Arm(); }

 private:
  std::shared_ptr<Engine> engine_;
  ReadyList members_;
};

namespace {

absl::Status EmptySetError() {
  return absl::FailedPreconditionError(
      "the WaitSet is empty, so it would wait for ever");
}

absl::StatusOr<std::optional<size_t>> SelectLocked(Selector& selector,
                                                   const WaitOptions* wait) {
  Engine& engine = *selector.engine();
  engine.mutex().AssumeHeld();
  if (selector.members().empty()) return EmptySetError();
  if (wait != nullptr) {
    Patience patience(*wait);
    PCOMM_RETURN_IF_ERROR(engine.progress().Await(selector, patience));
  } else {
    engine.progress().Advance();
  }
  PCOMM_RETURN_IF_ERROR(engine.status());
  const std::optional<size_t> key = selector.members().TakeTurn();
  if (!key && wait != nullptr) {
    return absl::FailedPreconditionError(
        "every member's messages or loans are all held, so it would wait for "
        "ever; drop one, raise the depth, or call FeedOtherThreads");
  }
  return key;
}

}  // namespace

absl::Status AddMember(Handle<Selector>& selector, Member member, size_t key) {
  if (member.waitable == nullptr) return MovedFromError("Sender or Receiver");
  Engine& engine = **member.engine;
  PCOMM_RETURN_IF_ERROR(engine.CheckNotInherited());
  if (selector == nullptr) selector.reset(new Selector(*member.engine));
  if (selector->engine() != *member.engine) {
    return absl::InvalidArgumentError(
        "a WaitSet's members must all belong to one Job");
  }
  const Call call(engine);
  if (member.waitable->observer() != nullptr) {
    return absl::AlreadyExistsError(
        "this end of a channel is already in a WaitSet; remove it first");
  }
  selector->members().Add(*member.waitable, key);
  return absl::OkStatus();
}

absl::Status RemoveMember(Selector* selector, Member member) {
  if (member.waitable == nullptr) return MovedFromError("Sender or Receiver");
  Engine& engine = **member.engine;
  PCOMM_RETURN_IF_ERROR(engine.CheckNotInherited());
  const Call call(engine);
  if (selector == nullptr || !selector->members().Remove(*member.waitable)) {
    return absl::NotFoundError("this end of a channel is not in the WaitSet");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<size_t>> Select(Selector* selector,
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

void HandleDeleter::operator()(Selector* selector) const {
  if (selector->engine()->inherited()) return;
  Call call(*selector->engine());
  call.Outlast(selector->engine());
  delete selector;
}

}  // namespace pcomm::internal
