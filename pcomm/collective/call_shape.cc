#include "pcomm/collective/call_shape.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/counts.h"
#include "pcomm/collective/planner.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"

namespace pcomm::collective_internal {
namespace {

using enum Collective;

// Compares the sizes of one rank's arguments with each other.
class ShapeValidator {
 public:
  ShapeValidator(const Topology& topology, const CallShape& shape)
      : shape_(shape), rank_(topology.rank()), ranks_(topology.size()) {}

  absl::Status CheckSizes() const;
  // The argument check would find this too, but a schedule may go without it.
  absl::Status CheckOwnBlock() const;

 private:
  size_t CountOf(size_t size) const { return size / shape_.type.size(); }
  absl::Status Error(std::string_view text) const {
    return absl::InvalidArgumentError(
        absl::StrCat("on rank ", rank_, ", ", text));
  }

  absl::Status CheckBlocks(std::string_view name, size_t all,
                           size_t block) const;
  absl::Status CheckCounts(std::string_view name, size_t all,
                           const BlockLayout& layout) const;
  absl::Status CheckDisplacements(std::string_view name, size_t all,
                                  const BlockLayout& layout) const;
  absl::Status CheckOutputBlocks() const;

  const CallShape& shape_;
  const int rank_;
  const size_t ranks_;
};

absl::Status ShapeValidator::CheckBlocks(std::string_view name, size_t all,
                                         size_t block) const {
  if (all == block * ranks_) return absl::OkStatus();
  return Error(absl::StrCat(name, " has ", CountOf(all), " elements, but ",
                            ranks_, " blocks of ", CountOf(block), " make ",
                            CountOf(block) * ranks_));
}

absl::Status ShapeValidator::CheckCounts(std::string_view name, size_t all,
                                         const BlockLayout& layout) const {
  const std::span<const size_t> counts = layout.counts;
  if (counts.size() != ranks_) {
    return Error(absl::StrCat(name, " has ", counts.size(), " counts for ",
                              ranks_, " ranks"));
  }
  if (!layout.displacements.empty())
    return CheckDisplacements(name, all, layout);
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

absl::Status ShapeValidator::CheckDisplacements(
    std::string_view name, size_t all, const BlockLayout& layout) const {
  if (layout.displacements.size() != ranks_) {
    return Error(absl::StrCat(name, " has ", layout.displacements.size(),
                              " displacements for ", ranks_, " ranks"));
  }
  for (size_t peer = 0; peer < ranks_; ++peer) {
    const size_t count = layout.counts[peer];
    const size_t start = layout.displacements[peer];
    if (count == 0 || (start <= CountOf(all) && count <= CountOf(all) - start))
      continue;
    return Error(absl::StrCat(name, " has ", CountOf(all),
                              " elements, but the block of rank ", peer,
                              " has ", count, " at ", start));
  }
  return absl::OkStatus();
}

absl::Status ShapeValidator::CheckOutputBlocks() const {
  PCOMM_RETURN_IF_ERROR(CheckCounts("out", shape_.out_size, shape_.out_blocks));
  if (shape_.check == ArgumentCheck::kSkip) return absl::OkStatus();
  const auto [counts, starts] = shape_.out_blocks;
  // Blocks are usually in rank order, which needs no sorting.
  bool are_in_order = true;
  for (size_t peer = 1; peer < starts.size(); ++peer) {
    are_in_order &= starts[peer - 1] + counts[peer - 1] <= starts[peer];
  }
  if (are_in_order) return absl::OkStatus();
  std::vector<std::pair<size_t, size_t>> ranks_by_start;
  for (size_t peer = 0; peer < ranks_; ++peer) {
    if (counts[peer] > 0) ranks_by_start.emplace_back(starts[peer], peer);
  }
  std::ranges::sort(ranks_by_start);
  for (size_t index = 1; index < ranks_by_start.size(); ++index) {
    const auto [start, peer] = ranks_by_start[index - 1];
    if (start + counts[peer] <= ranks_by_start[index].first) continue;
    return Error(absl::StrCat("the blocks of ranks ", peer, " and ",
                              ranks_by_start[index].second, " overlap in out"));
  }
  return absl::OkStatus();
}

absl::Status ShapeValidator::CheckSizes() const {
  const size_t in = shape_.in_size;
  const size_t out = shape_.out_size;
  const bool is_root = shape_.root == rank_;
  switch (shape_.collective) {
    case kGather:
      return is_root ? CheckBlocks("out", out, in) : absl::OkStatus();
    case kAllGather:
    case kSplit:
      return CheckBlocks("out", out, in);
    case kScatter:
      return is_root ? CheckBlocks("in", in, out) : absl::OkStatus();
    case kReduceScatter:
      return CheckBlocks("in", in, out);
    case kReduceScatterUneven:
      return CheckCounts("in", in, shape_.in_blocks);
    case kGatherUneven:
      if (!is_root) return absl::OkStatus();
      return CheckOutputBlocks();
    case kAllGatherUneven:
      return CheckOutputBlocks();
    case kScatterUneven:
      if (!is_root) return absl::OkStatus();
      return CheckCounts("in", in, shape_.in_blocks);
    case kAllToAllUneven:
      PCOMM_RETURN_IF_ERROR(CheckCounts("in", in, shape_.in_blocks));
      return CheckOutputBlocks();
    case kAllToAll:
      if (CountOf(in) % ranks_ == 0) break;
      return Error(absl::StrCat("in has ", CountOf(in),
                                " elements, which make no ", ranks_,
                                " equal blocks"));
    case kReduce:
      if (is_root) break;
      return absl::OkStatus();
    default:
      break;
  }
  if (in == out) return absl::OkStatus();
  return Error(absl::StrCat("in has ", CountOf(in), " elements, but out has ",
                            CountOf(out)));
}

absl::Status ShapeValidator::CheckOwnBlock() const {
  const PeerCounts own = CountsOf(shape_, rank_, rank_);
  if (own.sent == own.expected) return absl::OkStatus();
  return CountsDifferError(rank_, own.sent, rank_, own.expected);
}

}  // namespace

absl::Status ValidateShape(const Topology& topology, const CallShape& shape) {
  PCOMM_RETURN_IF_ERROR(CheckRoot(shape.root, topology.size()));
  const ShapeValidator validator(topology, shape);
  PCOMM_RETURN_IF_ERROR(validator.CheckSizes());
  return shape.uneven() ? validator.CheckOwnBlock() : absl::OkStatus();
}

CollectiveArgs ArgsOf(const CallShape& shape) {
  const size_t size =
      shape.collective == kScatter || shape.collective == kReduceScatter
          ? shape.out_size
          : shape.in_size;
  return {shape.collective, &shape.type, shape.uneven() ? 0 : size, shape.root,
          shape.reducer.combine != nullptr ? shape.reducer : XorReducer()};
}

PeerCounts CountsOf(const CallShape& shape, int rank, int peer) {
  const bool is_root = rank == shape.root;
  const bool peer_is_root = peer == shape.root;
  const size_t element = shape.type.size();
  switch (shape.collective) {
    case kGatherUneven:
      return {peer, peer_is_root ? shape.in_size / element : 0,
              is_root ? shape.out_blocks.counts[peer] : 0};
    case kScatterUneven:
      return {peer, is_root ? shape.in_blocks.counts[peer] : 0,
              peer_is_root ? shape.out_size / element : 0};
    case kAllGatherUneven:
      return {peer, shape.in_size / element, shape.out_blocks.counts[peer]};
    case kReduceScatterUneven:
      return {peer, shape.in_blocks.counts[peer], shape.out_size / element};
    default:
      return {peer, shape.in_blocks.counts[peer],
              shape.out_blocks.counts[peer]};
  }
}

void PlanSteps(const CallShape& shape, ArgumentCheck check, Planner& planner) {
  const Topology& topology = planner.topology();
  if (shape.uneven() && check == ArgumentCheck::kRun) {
    const auto counts_of = [&](size_t peer) {
      return CountsOf(shape, topology.rank(), static_cast<int>(peer));
    };
    planner.CheckCounts(CountChecksum(
        topology.rank(), {static_cast<size_t>(topology.size()), counts_of}));
  }
  const Slice in = {BufferId::kInput, 0, shape.in_size};
  const Slice out = {BufferId::kOutput, 0, shape.out_size};
  const auto in_blocks = [&] {
    return planner.UnevenBlocks(in.buffer, shape.in_blocks);
  };
  const auto out_blocks = [&] {
    return planner.UnevenBlocks(out.buffer, shape.out_blocks);
  };
  switch (shape.collective) {
    case kBroadcast:
      return planner.Broadcast(out, shape.root);
    case kReduce:
      return planner.Reduce(in, out, shape.root);
    case kAllReduce:
      return planner.AllReduce(in, out);
    case kInclusiveScan:
      return planner.InclusiveScan(in, out);
    case kExclusiveScan:
      return planner.ExclusiveScan(in, out, shape.has_initial);
    case kReduceScatter:
      return planner.ReduceScatter(in, Blocks(out.size), out);
    case kReduceScatterUneven:
      return planner.ReduceScatter(in, in_blocks(), out);
    case kGather:
      return planner.Gather(in, out, Blocks(in.size), shape.root);
    case kGatherUneven:
      return planner.Gather(in, out, out_blocks(), shape.root);
    case kAllGather:
    case kSplit:
      return planner.AllGather(in, out, Blocks(in.size));
    case kAllGatherUneven:
      return planner.AllGather(in, out, out_blocks());
    case kScatter:
      return planner.Scatter(in, Blocks(out.size), out, shape.root);
    case kScatterUneven:
      return planner.Scatter(in, in_blocks(), out, shape.root);
    case kAllToAll: {
      const Blocks blocks(in.size / topology.size());
      return planner.AllToAll(in, blocks, out, blocks);
    }
    case kAllToAllUneven:
      return planner.AllToAll(in, in_blocks(), out, out_blocks());
    default:
      return planner.Barrier();
  }
}

absl::Status PlanInto(PlannedCollective& planned, Planner& planner,
                      const CallShape& shape, ArgumentCheck check) {
  PCOMM_RETURN_IF_ERROR(ValidateShape(planner.topology(), shape));
  planned.args = ArgsOf(shape);
  planned.in_size = shape.in_size;
  planned.out_size = shape.out_size;
  planner.Begin(planned.schedule, planned.args, check);
  PlanSteps(shape, check, planner);
  return absl::OkStatus();
}

}  // namespace pcomm::collective_internal
