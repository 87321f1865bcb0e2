// The players start all kinds of traffic in a group, finish none of it, and
// drop their handles in any order. One of them stays behind, and must see each
// of the others go. What the drops leave behind shows when the program settles.

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/group.h"
#include "pcomm/pending.h"
#include "pcomm/region.h"
#include "testing/programs/part.h"
#include "testing/programs/scenes.h"

namespace pcomm::programs {
namespace {

// No message has this tag.
constexpr Tag kUnsent(9);

// These handles have nothing in common but that they can be dropped.
using Handles = std::vector<std::shared_ptr<void>>;

template <typename T>
T& Keep(Handles& handles, T handle) {
  auto kept = std::make_shared<T>(std::move(handle));
  handles.push_back(kept);
  return *kept;
}

// Starts one thing, which may fail: the peer may have dropped the group
// already.
absl::Status StartSomething(Part& part, Group& group, size_t index,
                            Handles& handles) {
  Dice& dice = part.own();
  const Rank peer(static_cast<int>(dice.Below(group.size())));
  const Tag tag(static_cast<int>(dice.Below(2)));
  const Content content = part.ContentOf(group.rank(), index, dice.Length());
  const WaitOptions briefly = {.timeout =
                                   absl::Nanoseconds(dice.Below(20'000))};
  const std::string name = absl::StrCat("channel ", tag.value());
  const auto keep_or_cancel = [&](Pending<Word> pending) {
    if (dice.OneIn(3)) pending.Cancel();
    Keep(handles, std::move(pending));
    return absl::OkStatus();
  };
  PCOMM_ASSIGN_OR_RETURN(Region<Word> region, part.RegionOf(content));
  switch (dice.Below(9)) {
    case 0:
      return Send(group, peer, tag, content.words(), briefly);
    case 1:
      return SendToAll(group, tag, content.words(), briefly);
    case 2:
      return keep_or_cancel(StartSend(group, peer, tag, std::move(region)));
    case 3:
      return keep_or_cancel(StartReceive(group, peer, tag, std::move(region)));
    case 4:
      return keep_or_cancel(Expose(group, peer, tag, std::move(region)));
    case 5: {
      PCOMM_ASSIGN_OR_RETURN(auto probed, Probe(group, kAnyRank, tag, briefly));
      Keep(handles, std::move(probed));
      return absl::OkStatus();
    }
    case 6: {
      PCOMM_ASSIGN_OR_RETURN(
          auto out,
          group.OpenSender<Word>(peer, name, {.capacity = content.count}));
      return Keep(handles, std::move(out)).Send(content.words(), briefly);
    }
    case 7: {
      PCOMM_ASSIGN_OR_RETURN(auto in, group.OpenReceiver<Word>(peer, name));
      PCOMM_ASSIGN_OR_RETURN(auto message,
                             Keep(handles, std::move(in)).Receive(briefly));
      Keep(handles, std::move(message));
      return absl::OkStatus();
    }
    default: {
      PCOMM_ASSIGN_OR_RETURN(auto remote,
                             OpenRemote<Word>(group, peer, tag, briefly));
      return keep_or_cancel(
          Keep(handles, std::move(remote)).StartGet(0, std::move(region)));
    }
  }
}

absl::Status SeeTheOthersGo(Group& group) {
  for (const Rank other : RanksBelow(group.size())) {
    if (other == group.rank()) continue;
    const absl::Status status = Receive<Word>(group, other, kUnsent).status();
    // That rank may have left the job by now.
    if (absl::IsUnavailable(status)) continue;
    PCOMM_RETURN_IF_ERROR(Expect(status, absl::StatusCode::kAborted));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status PlayDrops(Part& part) {
  const Rank last = part.DrawRank();
  const bool in_subgroup = part.shared().OneIn(2);
  Handles handles;
  PCOMM_ASSIGN_OR_RETURN(Group fresh, part.FreshGroup());
  Group* group = &Keep(handles, std::move(fresh));
  if (in_subgroup) {
    PCOMM_ASSIGN_OR_RETURN(Group child,
                           group->Subgroup(RanksBelow(group->size())));
    group = &Keep(handles, std::move(child));
  }
  part.player().record.has_dropped_traffic = true;

  for (size_t left = part.own().Below(8); left > 0; --left) {
    StartSomething(part, *group, left, handles).IgnoreError();
    part.Dawdle();
  }
  if (part.own().OneIn(8)) {
    PCOMM_RETURN_IF_ERROR(Revoke(*group, {.subgroups = part.own().OneIn(2)}));
  }
  if (group->rank() == last) PCOMM_RETURN_IF_ERROR(SeeTheOthersGo(*group));
  while (!handles.empty()) {
    std::swap(handles[part.own().Below(handles.size())], handles.back());
    handles.pop_back();
    part.Dawdle();
  }
  return absl::OkStatus();
}

}  // namespace pcomm::programs
