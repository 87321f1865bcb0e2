#include "pcomm/collective/call_shape.h"

#include <cstddef>
#include <span>
#include <string_view>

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
                           std::span<const size_t> counts) const;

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
    case kGatherUneven:
      if (!is_root) return absl::OkStatus();
      return CheckCounts("out", out, shape_.out_counts);
    case kAllGatherUneven:
      return CheckCounts("out", out, shape_.out_counts);
    case kScatterUneven:
      if (!is_root) return absl::OkStatus();
      return CheckCounts("in", in, shape_.in_counts);
    case kAllToAllUneven:
      PCOMM_RETURN_IF_ERROR(CheckCounts("in", in, shape_.in_counts));
      return CheckCounts("out", out, shape_.out_counts);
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
      shape.collective == kScatter ? shape.out_size : shape.in_size;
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
              is_root ? shape.out_counts[peer] : 0};
    case kScatterUneven:
      return {peer, is_root ? shape.in_counts[peer] : 0,
              peer_is_root ? shape.out_size / element : 0};
    case kAllGatherUneven:
      return {peer, shape.in_size / element, shape.out_counts[peer]};
    default:
      return {peer, shape.in_counts[peer], shape.out_counts[peer]};
  }
}

void PlanSteps(const Topology& topology, const CallShape& shape,
               Planner& planner) {
  const Slice in = {BufferId::kInput, 0, shape.in_size};
  const Slice out = {BufferId::kOutput, 0, shape.out_size};
  const auto in_blocks = [&] {
    return planner.UnevenBlocks(in.buffer, shape.in_counts, shape.type.size());
  };
  const auto out_blocks = [&] {
    return planner.UnevenBlocks(out.buffer, shape.out_counts,
                                shape.type.size());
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
      return planner.ExclusiveScan(in, out);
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

absl::StatusOr<PlannedCollective> PlanCollective(const Topology& topology,
                                                 const CallShape& shape,
                                                 ArgumentCheck check) {
  PCOMM_RETURN_IF_ERROR(ValidateShape(topology, shape));
  PlannedCollective planned = {ArgsOf(shape), shape.in_size, shape.out_size};
  Planner planner(topology);
  planner.Begin(planned.schedule, planned.args.grain(), check);
  if (shape.uneven() && check == ArgumentCheck::kRun) {
    const auto counts_of = [&](size_t peer) {
      return CountsOf(shape, topology.rank(), static_cast<int>(peer));
    };
    planner.CheckCounts(CountChecksum(
        topology.rank(), {static_cast<size_t>(topology.size()), counts_of}));
  }
  PlanSteps(topology, shape, planner);
  return planned;
}

}  // namespace pcomm::collective_internal
