// Counts what each collective costs on one host of 16 and of 128 ranks, by
// walking the schedules of all ranks. No data moves, so the counts hold on any
// machine. docs/collectives.md explains the columns.

#include <algorithm>
#include <cstddef>
#include <deque>
#include <optional>
#include <vector>

#include "absl/strings/str_format.h"
#include "pcomm/collective/call_shape.h"
#include "pcomm/collective/planner.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"
#include "pcomm/pcomm.h"

namespace pcomm::collective_internal {
namespace {

using enum Collective;

constexpr size_t kCacheLine = 64;

struct Costs {
  size_t bytes_written = 0;
  size_t lines_read = 0;  // Another rank has written them.
  int hops = 0;           // So many messages lie on the longest chain.
};

// `size` is that of the longer array. Rank 0 is the root.
CallShape ShapeFor(Collective collective, size_t size, int rank, int ranks) {
  const size_t block = size / ranks;
  const size_t at_root = rank == 0 ? size : 0;
  CallShape shape = {collective, ElementType::Of<double>(), size, size};
  if (collective == kGather || collective == kAllGather) shape.in_size = block;
  if (collective == kScatter || collective == kReduceScatter)
    shape.out_size = block;
  if (collective == kScatter) shape.in_size = at_root;
  if (collective == kGather || collective == kReduce) shape.out_size = at_root;
  if (collective >= kReduce && collective <= kReduceScatter)
    shape.reducer = ReducerOf<double>(Sum());
  return shape;
}

// Plays all ranks. A message is only the length of the chain that led to it.
class Walk {
 public:
  explicit Walk(int ranks)
      : costs_(ranks), messages_(static_cast<size_t>(ranks) * ranks) {}

  const std::vector<Costs>& costs() const { return costs_; }

  // Returns false if the chunk has to wait for a message.
  bool Take(int rank, const Schedule& schedule, const Chunk& chunk) {
    const Step& step = *chunk.step;
    std::vector<int> senders;
    if (step.from != kNobody) senders.push_back(step.from);
    for (int peer = 0; step.kind == StepKind::kFold && peer < step.parts;
         ++peer) {
      if (peer != rank) senders.push_back(peer);
    }
    if (std::ranges::any_of(
            senders, [&](int from) { return Between(from, rank).empty(); }))
      return false;

    Costs& costs = costs_[rank];
    // A message's first line holds its flag, and data of up to one word.
    const size_t lines =
        chunk.size <= sizeof(double) || step.message == Operand::kIgnored
            ? 1
            : 1 + (chunk.size + kCacheLine - 1) / kCacheLine;
    for (const int from : senders) {
      costs.hops = std::max(costs.hops, Between(from, rank).front());
      costs.lines_read += lines;
      Between(from, rank).pop_front();
    }
    for (int to = step.to; step.sends() && to < step.to + step.readers; ++to) {
      if (to != rank) Between(rank, to).push_back(costs.hops + 1);
    }
    costs.bytes_written += BytesWritten(rank, schedule, chunk);
    return true;
  }

 private:
  static size_t BytesWritten(int rank, const Schedule& schedule,
                             const Chunk& chunk) {
    const Step& step = *chunk.step;
    // The arrays lie apart, so no input is moved out of the way.
    if (step.kind == StepKind::kRelocateInput ||
        step.message == Operand::kIgnored)
      return 0;
    if (step.kind != StepKind::kDeal) return chunk.size;
    size_t bytes = 0;
    for (const Slice& part : schedule.parts())
      bytes += chunk.SizeWithin(part.size);
    return bytes - chunk.SizeWithin(schedule.parts()[rank].size);
  }

  std::deque<int>& Between(int from, int to) {
    return messages_[from * costs_.size() + to];
  }

  std::vector<Costs> costs_;
  std::vector<std::deque<int>> messages_;
};

absl::StatusOr<std::vector<Costs>> CostsOf(Collective collective, size_t size,
                                           int ranks) {
  const std::vector<int> hosts(ranks);
  std::vector<PlannedCollective> plans(ranks);
  std::vector<ChunkIterator> places;
  for (int rank = 0; rank < ranks; ++rank) {
    const Topology topology(rank, hosts);
    Planner planner(topology);
    PCOMM_RETURN_IF_ERROR(PlanInto(plans[rank], planner,
                                   ShapeFor(collective, size, rank, ranks),
                                   ArgumentCheck::kRun));
    places.emplace_back(plans[rank].schedule);
  }

  Walk walk(ranks);
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    for (int rank = 0; rank < ranks; ++rank) {
      for (Chunk chunk; (chunk = places[rank].Current({})).step != nullptr &&
                        walk.Take(rank, plans[rank].schedule, chunk);) {
        places[rank].Next();
        has_moved = true;
      }
    }
  }
  for (ChunkIterator& place : places) {
    if (place.Current({}).step != nullptr)
      return absl::InternalError("the schedules wait for each other");
  }
  return walk.costs();
}

// Without a size, the array has one number, or one for each rank.
absl::Status PrintRow(Collective collective, std::optional<size_t> size) {
  absl::PrintF("| `%s` | %s ", NameOf(collective), size ? "1 MiB" : "small");
  for (const int ranks : {16, 128}) {
    const size_t numbers = collective == kBarrier         ? 0
                           : collective >= kReduceScatter ? ranks
                                                          : 1;
    const size_t bytes = size.value_or(numbers * sizeof(double));
    PCOMM_ASSIGN_OR_RETURN(const std::vector<Costs> costs,
                           CostsOf(collective, bytes, ranks));
    double written = 0;
    double lines = 0;
    for (const Costs& own : costs) {
      written += static_cast<double>(own.bytes_written);
      lines += static_cast<double>(own.lines_read);
    }
    absl::PrintF(
        "| %.2f | %.1f | %d | %d ",
        written / ranks / static_cast<double>(std::max<size_t>(bytes, 1)),
        lines / ranks,
        std::ranges::max(costs, {}, &Costs::lines_read).lines_read,
        std::ranges::max(costs, {}, &Costs::hops).hops);
  }
  absl::PrintF("|\n");
  return absl::OkStatus();
}

absl::Status PrintTable() {
  absl::PrintF(
      "| Call | Array | 16: copies | lines | most | hops | 128: copies | lines "
      "| most | hops |\n|---|---|--:|--:|--:|--:|--:|--:|--:|--:|\n");
  PCOMM_RETURN_IF_ERROR(PrintRow(kBarrier, std::nullopt));
  for (const Collective collective :
       {kBroadcast, kReduce, kAllReduce, kInclusiveScan, kReduceScatter,
        kGather, kAllGather, kScatter, kAllToAll}) {
    PCOMM_RETURN_IF_ERROR(PrintRow(collective, std::nullopt));
    PCOMM_RETURN_IF_ERROR(PrintRow(collective, 1 << 20));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace pcomm::collective_internal

int main() {
  const absl::Status status = pcomm::collective_internal::PrintTable();
  if (!status.ok()) absl::FPrintF(stderr, "transfers: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
