// Collectives, their plans, and the groups that they run in.

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "testing/programs/scenes.h"

namespace pcomm::programs {
namespace {

// One collective call. Every rank knows all ranks' inputs, and so the result.
class Round {
 public:
  Round(Part& part, Group& group, size_t serial)
      : part_(part),
        group_(group),
        self_(group.rank().value()),
        size_(group.size()),
        serial_(serial),
        root_(part.shared().Below(size_)),
        length_(std::min(part.shared().Length(), 20'000 / size_)),
        is_uneven_(part.shared().OneIn(2)),
        salt_(part.shared().Below(256)) {}

  absl::Status Play() {
    static constexpr std::array kCalls = {
        &Round::PlayBarrier,   &Round::PlayBroadcast, &Round::PlayAllReduce,
        &Round::PlayReduce,    &Round::PlayScan,      &Round::PlayGather,
        &Round::PlayAllGather, &Round::PlayScatter,   &Round::PlayAllToAll};
    return std::invoke(kCalls[part_.shared().Below(kCalls.size())], this);
  }

  Rank root() const { return Rank(static_cast<int>(root_)); }
  size_t length() const { return length_; }
  Words InputOf(size_t rank) const { return BlockOf(rank, 0, length_); }
  // Of the ranks below `end`.
  Words SumBelow(size_t end, Word initial = 0) const {
    Words sum(length_, initial);
    for (size_t rank = 0; rank < end; ++rank) {
      std::ranges::transform(sum, InputOf(rank), sum.begin(), std::plus());
    }
    return sum;
  }

  static absl::Status Check(std::span<const Word> got, const Words& wanted) {
    return Require(std::ranges::equal(got, wanted),
                   "a collective gives the model's result");
  }

 private:
  Words BlockOf(size_t from, size_t to, size_t count) const {
    return part_
        .ContentOf(Rank(static_cast<int>(from)), serial_ * kMostRanks + to,
                   count)
        .words();
  }
  size_t CountOf(size_t from, size_t to) const {
    if (!is_uneven_) return length_;
    return Dice((salt_ * kMostRanks + from) * kMostRanks + to)
        .Below(length_ + 1);
  }

  struct Blocks {
    Words words;
    std::vector<size_t> counts;
  };
  // Those that one rank sends, or those that it gets.
  Blocks BlocksOf(size_t rank, bool as_sender) const {
    Blocks blocks;
    for (size_t other = 0; other < size_; ++other) {
      const size_t from = as_sender ? rank : other;
      const size_t to = as_sender ? other : rank;
      const Words block = BlockOf(from, to, CountOf(from, to));
      blocks.words.insert(blocks.words.end(), block.begin(), block.end());
      blocks.counts.push_back(block.size());
    }
    return blocks;
  }

  absl::Status PlayBarrier() { return Barrier(group_); }

  absl::Status PlayBroadcast() {
    Words data = InputOf(self_);
    PCOMM_RETURN_IF_ERROR(Broadcast(group_, data, root()));
    return Check(data, InputOf(root_));
  }

  absl::Status PlayAllReduce() {
    Words data = InputOf(self_);
    PCOMM_RETURN_IF_ERROR(AllReduce(group_, data, data, Sum()));
    return Check(data, SumBelow(size_));
  }

  absl::Status PlayReduce() {
    Words out(length_);
    PCOMM_RETURN_IF_ERROR(Reduce(group_, InputOf(self_), out, Sum(), root()));
    return self_ == root_ ? Check(out, SumBelow(size_)) : absl::OkStatus();
  }

  absl::Status PlayScan() {
    Words data = InputOf(self_);
    if (salt_ % 2 == 0) {
      PCOMM_RETURN_IF_ERROR(InclusiveScan(group_, data, data, Sum()));
      return Check(data, SumBelow(self_ + 1));
    }
    PCOMM_RETURN_IF_ERROR(ExclusiveScan(group_, data, data, salt_, Sum()));
    return Check(data, SumBelow(self_, salt_));
  }

  absl::Status PlayGather() {
    const Blocks all = BlocksOf(root_, /*as_sender=*/false);
    const Words in = BlockOf(self_, root_, all.counts[self_]);
    Words out(all.words.size());
    PCOMM_RETURN_IF_ERROR(
        is_uneven_ ? GatherUneven(group_, in, out, all.counts, root())
                   : Gather(group_, in, out, root()));
    return self_ == root_ ? Check(out, all.words) : absl::OkStatus();
  }

  absl::Status PlayAllGather() {
    const Blocks all = BlocksOf(0, /*as_sender=*/false);
    const Words in = BlockOf(self_, 0, all.counts[self_]);
    Words out(all.words.size());
    PCOMM_RETURN_IF_ERROR(is_uneven_
                              ? AllGatherUneven(group_, in, out, all.counts)
                              : AllGather(group_, in, out));
    return Check(out, all.words);
  }

  absl::Status PlayScatter() {
    const Blocks all = BlocksOf(root_, /*as_sender=*/true);
    Words out(all.counts[self_]);
    PCOMM_RETURN_IF_ERROR(
        is_uneven_ ? ScatterUneven(group_, all.words, all.counts, out, root())
                   : Scatter(group_, all.words, out, root()));
    return Check(out, BlockOf(root_, self_, out.size()));
  }

  absl::Status PlayAllToAll() {
    const Blocks in = BlocksOf(self_, /*as_sender=*/true);
    const Blocks wanted = BlocksOf(self_, /*as_sender=*/false);
    Words out(wanted.words.size());
    PCOMM_RETURN_IF_ERROR(
        is_uneven_
            ? AllToAllUneven(group_, in.words, in.counts, out, wanted.counts)
            : AllToAll(group_, in.words, out));
    return Check(out, wanted.words);
  }

  Part& part_;
  Group& group_;
  size_t self_;
  size_t size_;
  size_t serial_;
  size_t root_;
  size_t length_;
  bool is_uneven_;
  size_t salt_;
};

absl::Status FinishPlan(Part& part, CollectivePlan<Word>& plan,
                        const Words& wanted) {
  part.Dawdle();
  // Unlike Wait, TryWait may leave work, which the rank's next call does.
  PCOMM_ASSIGN_OR_RETURN(const bool ended, plan.TryWait());
  if (!ended) {
    PCOMM_RETURN_IF_ERROR(part.Patiently(
        [&](const WaitOptions& wait) { return plan.Wait(wait); }));
  }
  return Round::Check(plan.span(), wanted);
}

// `members` are its ranks in the cast.
absl::Status CheckMembers(Part& part, const Group& group,
                          const std::vector<Rank>& members) {
  return Require(std::cmp_equal(group.size(), members.size()) &&
                     members[group.rank().value()] == part.group().rank(),
                 "a new group has the model's members");
}

}  // namespace

absl::Status PlayCollectives(Part& part) {
  for (size_t left = part.shared().Between(1, 4); left > 0; --left) {
    part.Dawdle();
    PCOMM_RETURN_IF_ERROR(Round(part, part.group(), left).Play());
  }
  return absl::OkStatus();
}

absl::Status PlayPlans(Part& part) {
  Group& group = part.group();
  const size_t self = group.rank().value();
  const Round summed(part, group, 0);
  const Round spread(part, group, 1);
  PCOMM_ASSIGN_OR_RETURN(auto sum,
                         PlanAllReduce<Word>(group, summed.length(), Sum()));
  PCOMM_ASSIGN_OR_RETURN(
      auto broadcast,
      PlanBroadcast<Word>(group, spread.length(), spread.root()));
  for (size_t left = part.shared().Between(1, 3); left > 0; --left) {
    std::ranges::copy(summed.InputOf(self), sum.span().begin());
    std::ranges::copy(spread.InputOf(self), broadcast.span().begin());
    PCOMM_RETURN_IF_ERROR(sum.Start());
    part.Dawdle();
    PCOMM_RETURN_IF_ERROR(broadcast.Start());
    if (part.shared().OneIn(3)) PCOMM_RETURN_IF_ERROR(Barrier(group));
    PCOMM_RETURN_IF_ERROR(
        FinishPlan(part, broadcast, spread.InputOf(spread.root().value())));
    PCOMM_RETURN_IF_ERROR(FinishPlan(part, sum, summed.SumBelow(group.size())));
  }
  return absl::OkStatus();
}

absl::Status PlayGroups(Part& part) {
  Group& group = part.group();
  std::vector<int> colors(group.size());
  for (int& color : colors) color = static_cast<int>(part.shared().Below(3));
  const int own_color = colors[group.rank().value()];
  PCOMM_ASSIGN_OR_RETURN(const int own_host, group.HostOf(group.rank()));
  std::vector<Rank> alike;
  std::vector<Rank> near;
  for (const Rank rank : RanksBelow(group.size())) {
    PCOMM_ASSIGN_OR_RETURN(const int host, group.HostOf(rank));
    if (host == own_host) near.push_back(rank);
    if (colors[rank.value()] == own_color) alike.push_back(rank);
  }
  PCOMM_ASSIGN_OR_RETURN(Group host, group.OnThisHost());
  PCOMM_RETURN_IF_ERROR(CheckMembers(part, host, near));
  absl::Status on_host = Round(part, host, 0).Play();
  if (!IsAboutAPeer(on_host)) PCOMM_RETURN_IF_ERROR(on_host);

  absl::StatusOr<Group> split = Split(group, own_color);
  if (!IsAboutAPeer(split.status())) PCOMM_RETURN_IF_ERROR(split.status());
  if (split.ok()) PCOMM_RETURN_IF_ERROR(CheckMembers(part, *split, alike));
  // Split may have failed on some ranks only. A later group must not mind.
  PCOMM_ASSIGN_OR_RETURN(Group listed, group.Subgroup(alike));
  PCOMM_RETURN_IF_ERROR(Barrier(listed));
  PCOMM_RETURN_IF_ERROR(split.status());
  return on_host;
}

}  // namespace pcomm::programs
