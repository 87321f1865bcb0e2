// A region that one rank lends, and the other puts into and gets from.

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "testing/programs/scenes.h"

namespace pcomm::programs {
namespace {

enum class LoanEnding { kReleased, kDropped, kReclaimed };

struct RemoteAccess {
  bool is_put;
  size_t offset;
  Content content;  // Of a get, only the count.
};

struct LendingPlan {
  // Words on either side of the lent part, which must stay as they are.
  static constexpr size_t kMargin = 3;
  static constexpr Tag kTag{20};

  explicit LendingPlan(Part& part) {
    Dice& dice = part.shared();
    ending = static_cast<LoanEnding>(dice.OneIn(2) ? 0 : dice.Below(3));
    size = dice.Length();
    whole = part.ContentOf(Rank(0), 0, size + 2 * kMargin);
    for (size_t left = dice.Below(8); left > 0; --left) {
      const size_t offset = dice.Below(size + 1);
      accesses.push_back(
          {!dice.OneIn(3), offset,
           part.ContentOf(Rank(1), left, dice.Below(size - offset + 1))});
    }
  }

  // The part of `model` that an access is about, afterwards.
  static std::span<Word> Apply(const RemoteAccess& access, Words& model) {
    const auto words =
        std::span(model).subspan(kMargin + access.offset, access.content.count);
    if (access.is_put) access.content.Fill(words);
    return words;
  }

  LoanEnding ending;
  size_t size;
  Content whole;
  std::vector<RemoteAccess> accesses;
};

absl::Status Lend(Part& part, const LendingPlan& plan) {
  Group& group = part.group();
  PCOMM_ASSIGN_OR_RETURN(Region<Word> front, part.RegionOf(plan.whole));
  PCOMM_ASSIGN_OR_RETURN(Region<Word> middle, front.SplitOff(plan.kMargin));
  PCOMM_ASSIGN_OR_RETURN(Region<Word> back, middle.SplitOff(plan.size));
  Pending<Word> lent = Expose(group, part.peer(), plan.kTag, std::move(middle));
  absl::StatusCode code = absl::StatusCode::kOk;
  if (plan.ending == LoanEnding::kDropped) code = absl::StatusCode::kAborted;
  if (plan.ending == LoanEnding::kReclaimed) {
    code = absl::StatusCode::kCancelled;
    PCOMM_RETURN_IF_ERROR(
        Receive<Word>(group, part.peer(), plan.kTag).status());
    lent.Cancel();
  }
  PCOMM_RETURN_IF_ERROR(Expect(lent.Wait(), code));
  PCOMM_ASSIGN_OR_RETURN(middle, std::move(lent).Take());
  PCOMM_RETURN_IF_ERROR(front.Join(std::move(middle)));
  PCOMM_RETURN_IF_ERROR(front.Join(std::move(back)));

  Words model = plan.whole.words();
  for (const RemoteAccess& access : plan.accesses) plan.Apply(access, model);
  const bool as_modelled = std::ranges::equal(front.span(), model);
  // A peer that a fault has stopped drops its Remote too, but earlier.
  if (!as_modelled && plan.ending == LoanEnding::kDropped) {
    return absl::AbortedError("the Remote was dropped before its last put");
  }
  PCOMM_RETURN_IF_ERROR(
      Require(as_modelled, "a region holds what was put, in order"));
  if (plan.ending != LoanEnding::kReclaimed) return absl::OkStatus();
  return Send(group, part.peer(), plan.kTag, Words());
}

// Returns what the access's own memory holds afterwards.
absl::StatusOr<Words> Reach(Part& part, Remote<Word>& remote,
                            const RemoteAccess& access) {
  if (part.own().OneIn(2)) {
    Words words = access.content.words();
    PCOMM_RETURN_IF_ERROR(access.is_put ? remote.Put(access.offset, words)
                                        : remote.Get(access.offset, words));
    return words;
  }
  PCOMM_ASSIGN_OR_RETURN(Region<Word> region, part.RegionOf(access.content));
  Pending<Word> pending =
      access.is_put ? remote.StartPut(access.offset, std::move(region))
                    : remote.StartGet(access.offset, std::move(region));
  PCOMM_RETURN_IF_ERROR(part.Patiently(
      [&](const WaitOptions& wait) { return pending.Wait(wait); }));
  PCOMM_ASSIGN_OR_RETURN(region, std::move(pending).Take());
  Words words(region.span().begin(), region.span().end());
  std::ranges::fill(region.span(), 0);  // It is this rank's again.
  return words;
}

absl::Status UseRemote(Part& part, const LendingPlan& plan) {
  Group& group = part.group();
  PCOMM_ASSIGN_OR_RETURN(Remote<Word> remote,
                         OpenRemote<Word>(group, part.peer(), plan.kTag));
  PCOMM_RETURN_IF_ERROR(Expect(remote.Put(plan.size, Words(1)),
                               absl::StatusCode::kInvalidArgument));
  Words model = plan.whole.words();
  for (const RemoteAccess& access : plan.accesses) {
    part.Dawdle();
    PCOMM_ASSIGN_OR_RETURN(const Words words, Reach(part, remote, access));
    PCOMM_RETURN_IF_ERROR(
        Require(std::ranges::equal(words, plan.Apply(access, model)),
                "a get sees what earlier puts wrote"));
  }
  if (plan.ending == LoanEnding::kReleased) return std::move(remote).Release();
  if (plan.ending == LoanEnding::kDropped) return absl::OkStatus();
  PCOMM_RETURN_IF_ERROR(Send(group, part.peer(), plan.kTag, Words()));
  PCOMM_RETURN_IF_ERROR(Receive<Word>(group, part.peer(), plan.kTag).status());
  return Expect(remote.Put(0, Words(plan.size)),
                absl::StatusCode::kFailedPrecondition);
}

}  // namespace

absl::Status PlayOneSided(Part& part) {
  const LendingPlan plan(part);
  return part.is_first() ? Lend(part, plan) : UseRemote(part, plan);
}

}  // namespace pcomm::programs
