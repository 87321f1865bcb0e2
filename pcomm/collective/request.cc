// Checks a caller's arguments, and hands them to the algorithm.

#include "pcomm/collective/request.h"

#include <string_view>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/counts.h"
#include "pcomm/collective/planner.h"
#include "pcomm/collective/team.h"

namespace pcomm::collective_internal {
namespace {

using enum Collective;

// One rank's request, as it reads for that rank.
class Invocation {
 public:
  Invocation(Team& team, const Request& request)
      : team_(team),
        request_(request),
        ranks_(team.topology().size()),
        is_root_(request.root == team.topology().rank()) {}

  absl::Status Perform(Countdown& wait);

 private:
  size_t CountOf(ConstBytes bytes) const {
    return bytes.size() / request_.type.size();
  }
  absl::Status Error(std::string_view text) const {
    return absl::InvalidArgumentError(
        absl::StrCat("on rank ", team_.topology().rank(), ", ", text));
  }

  absl::Status Check() const;
  absl::Status CheckBlocks(std::string_view name, ConstBytes all,
                           ConstBytes block) const;
  absl::Status CheckCounts(std::string_view name, ConstBytes all,
                           std::span<const size_t> counts) const;
  std::vector<PeerCounts> UnevenCounts() const;
  absl::Status Plan(Planner& planner) const;

  Team& team_;
  const Request& request_;
  const size_t ranks_;
  const bool is_root_;
};

absl::Status Invocation::CheckBlocks(std::string_view name, ConstBytes all,
                                     ConstBytes block) const {
  if (all.size() == block.size() * ranks_) return absl::OkStatus();
  return Error(absl::StrCat(name, " has ", CountOf(all), " elements, but ",
                            ranks_, " blocks of ", CountOf(block), " make ",
                            CountOf(block) * ranks_));
}

absl::Status Invocation::CheckCounts(std::string_view name, ConstBytes all,
                                     std::span<const size_t> counts) const {
  if (counts.size() != ranks_) {
    return Error(absl::StrCat(name, " has ", counts.size(), " counts for ",
                              ranks_, " ranks"));
  }
  size_t total = 0;
  for (const size_t count : counts) {
    if (__builtin_add_overflow(total, count, &total)) {
      return Error(absl::StrCat("the counts of ", name, " overflow"));
    }
  }
  if (total == CountOf(all)) return absl::OkStatus();
  return Error(absl::StrCat(name, " has ", CountOf(all),
                            " elements, but its counts add up to ", total));
}

absl::Status Invocation::Check() const {
  const ConstBytes in = request_.in;
  const ConstBytes out = request_.out;
  PCOMM_RETURN_IF_ERROR(CheckRoot(request_.root, team_.topology().size()));
  switch (request_.collective) {
    case kGather:
      return is_root_ ? CheckBlocks("out", out, in) : absl::OkStatus();
    case kAllGather:
    case kSplit:
      return CheckBlocks("out", out, in);
    case kScatter:
      return is_root_ ? CheckBlocks("in", in, out) : absl::OkStatus();
    case kGatherUneven:
      if (!is_root_) return absl::OkStatus();
      return CheckCounts("out", out, request_.out_counts);
    case kAllGatherUneven:
      return CheckCounts("out", out, request_.out_counts);
    case kScatterUneven:
      if (!is_root_) return absl::OkStatus();
      return CheckCounts("in", in, request_.in_counts);
    case kAllToAllUneven:
      PCOMM_RETURN_IF_ERROR(CheckCounts("in", in, request_.in_counts));
      return CheckCounts("out", out, request_.out_counts);
    case kAllToAll:
      if (CountOf(in) % ranks_ == 0) break;
      return Error(absl::StrCat("in has ", CountOf(in),
                                " elements, which make no ", ranks_,
                                " equal blocks"));
    case kReduce:
      if (is_root_) break;
      return absl::OkStatus();
    default:
      break;
  }
  if (in.size() == out.size()) return absl::OkStatus();
  return Error(absl::StrCat("in has ", CountOf(in), " elements, but out has ",
                            CountOf(out)));
}

std::vector<PeerCounts> Invocation::UnevenCounts() const {
  const Request& r = request_;
  std::vector<PeerCounts> peers(ranks_);
  for (int peer = 0; peer < team_.topology().size(); ++peer) {
    const bool peer_is_root = peer == r.root;
    if (r.collective == kGatherUneven) {
      peers[peer] = {peer, peer_is_root ? CountOf(r.in) : 0,
                     is_root_ ? r.out_counts[peer] : 0};
    } else if (r.collective == kScatterUneven) {
      peers[peer] = {peer, is_root_ ? r.in_counts[peer] : 0,
                     peer_is_root ? CountOf(r.out) : 0};
    } else if (r.collective == kAllGatherUneven) {
      peers[peer] = {peer, CountOf(r.in), r.out_counts[peer]};
    } else {
      peers[peer] = {peer, r.in_counts[peer], r.out_counts[peer]};
    }
  }
  return peers;
}

absl::Status Invocation::Plan(Planner& planner) const {
  const Request& r = request_;
  const size_t element = r.type.size();
  switch (r.collective) {
    case kBroadcast:
      planner.Broadcast(r.out, r.root);
      break;
    case kReduce:
      return planner.Reduce(r.in, r.out, r.root);
    case kAllReduce:
      planner.AllReduce(r.in, r.out);
      break;
    case kInclusiveScan:
      planner.InclusiveScan(r.in, r.out);
      break;
    case kExclusiveScan:
      return planner.ExclusiveScan(
          r.in, r.out, {static_cast<const std::byte*>(r.initial), element});
    case kGather:
      return planner.Gather(r.in, r.out, Blocks(r.in.size()), r.root);
    case kGatherUneven:
      return planner.Gather(r.in, r.out, Blocks(r.out_counts, element), r.root);
    case kAllGather:
    case kSplit:
      planner.AllGather(r.in, r.out, Blocks(r.in.size()));
      break;
    case kAllGatherUneven:
      planner.AllGather(r.in, r.out, Blocks(r.out_counts, element));
      break;
    case kScatter:
      return planner.Scatter(r.in, Blocks(r.out.size()), r.out, r.root);
    case kScatterUneven:
      return planner.Scatter(r.in, Blocks(r.in_counts, element), r.out, r.root);
    case kAllToAll: {
      const Blocks blocks(r.in.size() / ranks_);
      return planner.AllToAll(r.in, blocks, r.out, blocks);
    }
    case kAllToAllUneven:
      return planner.AllToAll(r.in, Blocks(r.in_counts, element), r.out,
                              Blocks(r.out_counts, element));
    default:
      planner.Barrier();
  }
  return absl::OkStatus();
}

ABSL_ATTRIBUTE_NOINLINE absl::Status Invocation::Perform(Countdown& wait) {
  const Collective collective = request_.collective;
  if (const absl::Status checked = Check(); !checked.ok()) {
    PCOMM_RETURN_IF_ERROR(team_.status());
    return team_.Fail(NameOf(collective), checked);
  }
  Purpose purpose = {
      collective, &request_.type, 0, request_.root,
      request_.reducer.combine != nullptr ? request_.reducer : Overlay()};
  const bool uneven = collective >= kGatherUneven &&  //
                      collective <= kAllToAllUneven;
  if (uneven) {
    PCOMM_RETURN_IF_ERROR(AgreeOnCounts(team_, purpose, UnevenCounts(), wait));
  } else {
    purpose.size =
        collective == kScatter ? request_.out.size() : request_.in.size();
  }
  return team_.Run(
      purpose,
      [&](Planner& planner) {
        if (uneven) planner.SkipMeeting();
        return Plan(planner);
      },
      wait);
}

// True only of requests that are right.
bool IsOnlyAMeeting(const Request& r, int ranks) {
  return (r.collective == kAllReduce || r.collective == kBarrier ||
          r.collective == kBroadcast) &&
         r.out.size() <= kSmallTransfer && r.in.size() == r.out.size() &&
         (r.in.data() == r.out.data() || !Overlap(r.in, r.out)) &&
         r.root >= 0 && r.root < ranks;
}

}  // namespace

absl::Status Perform(Group& group, const Request& request,
                     const WaitOptions& wait) {
  PCOMM_ASSIGN_OR_RETURN(Team* const team, Team::Of(group));
  Countdown countdown = team->CountDown(wait);
  if (IsOnlyAMeeting(request, team->topology().size()) && team->has_met()) {
    return team->Meet({request.collective, &request.type, request.out.size(),
                       request.root, request.reducer},
                      request.in, request.out, countdown);
  }
  return Invocation(*team, request).Perform(countdown);
}

}  // namespace pcomm::collective_internal
