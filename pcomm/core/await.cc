#include "pcomm/core/await.h"

#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/fence.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/board/shared_blocks.h"
#include "pcomm/core/states.h"

namespace pcomm::internal {
namespace {

absl::Status HopeIn(Engine& engine, const GroupRecord& group) {
  PCOMM_RETURN_IF_ERROR(engine.status());
  PCOMM_RETURN_IF_ERROR(group.revocation());
  if (engine.peers().gone_count() == 0) return absl::OkStatus();
  for (int member = 0; member < group.members().size(); ++member) {
    PCOMM_RETURN_IF_ERROR(
        engine.peers().StatusOf(group.members().JobRankOf(member)));
  }
  return absl::OkStatus();
}

class StateWait final : public Waitable {
 public:
  StateWait(Engine& engine, GroupRecord& group, const AwaitedState& state)
      : engine_(engine), group_(group), state_(state) {}

  bool Ready() override {
    return state_.holds() || !HopeIn(engine_, group_).ok();
  }

  WaitDescription Describe() override {
    if (!state_.member) return {std::string(state_.what)};
    const int peer = group_.members().JobRankOf(state_.member->value());
    return {.what = absl::StrCat(state_.what, " rank ", peer), .peers = {peer}};
  }

  Arming Arm() override {
    engine_.groups().ContactAll(group_);
    state_.arm();
    FullFence();
    return Arming::kMustPoll;
  }

 private:
  Engine& engine_;
  GroupRecord& group_;
  const AwaitedState& state_;
};

}  // namespace

absl::Status AwaitState(GroupState& group, const AwaitedState& state,
                        const Deadline& deadline) {
  if (state.holds()) return absl::OkStatus();
  PCOMM_ENTER(call, &group);
  call.KeepQuiet();
  StateWait wait(*call, *group.record, state);
  absl::Status status = call->progress().Await(wait, deadline);
  if (state.holds()) return absl::OkStatus();
  status.Update(HopeIn(*call, *group.record));
  return InContext(absl::StrCat("rank ", group.runtime->rank(), ", waiting ",
                                wait.Describe().what),
                   status);
}

absl::Status CheckMembers(GroupState& group) {
  PCOMM_ENTER(call, &group);
  PCOMM_RETURN_IF_ERROR(call->status());
  call->groups().ContactAll(*group.record);
  call->progress().Advance(Poll::kFull);
  return HopeIn(*call, *group.record);
}

void WakeMember(GroupState& group, Rank member) {
  if (group.runtime->inherited()) return;
  // This rank's own threads wake as the call ends.
  const Call call(*group.runtime);
  const int peer = group.record->members().JobRankOf(member.value());
  if (peer != group.runtime->rank())
    call->peers().Send(peer, Protocol::kBoard, BoardFrame(BoardBell()));
}

void AdvanceInPassing(GroupState& group) {
  if (group.runtime->inherited()) return;
  Progress& progress = group.runtime->progress();
  progress.Tick(/*blocking=*/true);
  progress.YieldIfCrowded();
}

}  // namespace pcomm::internal
