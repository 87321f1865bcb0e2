#include "pcomm/core/condition.h"

#include <utility>

#include "pcomm/core/states.h"

namespace pcomm::internal {

struct ConditionState final : HandleState, Waitable {
  ConditionState(const HandleState& owner, ConditionTest its_test)
      : HandleState(owner), test(std::move(its_test)) {}

  bool Ready() override {
    return test([](WaitTarget target) { return target.waitable->Ready(); });
  }

  WaitDescription Describe() override {
    WaitDescription wait = {"for a plan"};
    test([&](WaitTarget target) {
      if (target.waitable->Ready()) return true;
      wait = target.waitable->Describe();
      return false;
    });
    return wait;
  }

  // The targets signal their own observers, if they have any.
  Arming Arm() override {
    test([&](WaitTarget target) {
      if (target.waitable->Ready()) return true;
      if (target.waitable->Arm() == Arming::kNeedsFence)
        runtime->progress().arming_fence().Pass();
      return target.waitable->Ready();
    });
    return Arming::kMustPoll;
  }

  ConditionTest test;
};

void Drop(ConditionState* condition) { DeleteLocked(condition); }

Handle<ConditionState> NewCondition(const GroupState& group,
                                    ConditionTest test) {
  return Handle<ConditionState>(new ConditionState(group, std::move(test)));
}

WaitTarget WaitTargetOf(ConditionState* condition) {
  if (condition == nullptr) return {};
  return {&condition->runtime, condition};
}

}  // namespace pcomm::internal
