// The algorithms: each writes one rank's schedule for a collective.
// Every schedule begins with the meeting; see meeting.h.

#ifndef PCOMM_COLLECTIVE_PLANNER_H_
#define PCOMM_COLLECTIVE_PLANNER_H_

#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/collective/buffer.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"

namespace pcomm::collective_internal {

// How an array is cut into a block for each rank.
class Blocks {
 public:
  explicit Blocks(size_t size_of_each) : each_(size_of_each) {}
  Blocks(std::span<const size_t> counts, size_t element_size);

  bool even() const { return offsets_.empty(); }

  template <typename Byte>
  std::span<Byte> Of(std::span<Byte> all, int rank) const {
    return even() ? all.subspan(rank * each_, each_)
                  : all.subspan(offsets_[rank],
                                offsets_[rank + 1] - offsets_[rank]);
  }

 private:
  size_t each_ = 0;
  std::vector<size_t> offsets_;
};

// What the gathers need as their reducer: they merge small blocks by reducing
// arrays that are zero elsewhere.
Reducer Overlay();

// Takes arguments that are checked, as collectives.h describes them. Only the
// schedules of AllReduce in place and of Broadcast can be run again: the others
// may move this rank's own data while they are written.
class Planner {
 public:
  Planner(const Topology& topology, Schedule& schedule, Buffer& scratch)
      : topology_(topology),
        rank_(topology.rank()),
        size_(topology.size()),
        schedule_(schedule),
        scratch_(scratch) {}

  // Says that the ranks are known to agree.
  void SkipMeeting() { met_ = true; }

  void Barrier();
  void Broadcast(Bytes data, int root);

  // In plan_reductions.cc.
  void AllReduce(ConstBytes in, Bytes out);
  absl::Status Reduce(ConstBytes in, Bytes out, int root);
  void InclusiveScan(ConstBytes in, Bytes out);
  absl::Status ExclusiveScan(ConstBytes in, Bytes out, ConstBytes initial);

  // In plan_blocks.cc.
  absl::Status Gather(ConstBytes in, Bytes out, const Blocks& blocks, int root);
  void AllGather(ConstBytes in, Bytes out, const Blocks& blocks);
  absl::Status Scatter(ConstBytes in, const Blocks& blocks, Bytes out,
                       int root);
  absl::Status AllToAll(ConstBytes in, const Blocks& in_blocks, Bytes out,
                        const Blocks& out_blocks);

  // Single transfers, which make it a Mover.
  void Send(int to, ConstBytes data) {
    schedule_.Add({.to = to, .source = data.data(), .size = data.size()});
  }
  void Receive(int from, Bytes into, bool lags = false) {
    schedule_.Add({.from = from,
                   .target = into.data(),
                   .size = into.size(),
                   .lags = lags});
  }
  void Combine(int from, Operand message, ConstBytes own, Bytes into,
               bool lags = false) {
    schedule_.Add(
        {from, kNobody, own.data(), into.data(), into.size(), message, lags});
  }
  void Copy(ConstBytes from, Bytes to) {
    if (from.data() == to.data() || to.empty()) return;
    schedule_.Add(
        {.source = from.data(), .target = to.data(), .size = to.size()});
  }

 private:
  static void Move(ConstBytes from, Bytes to);
  // `in`, unless it overlaps `out` and is not the same: then it is moved there.
  static ConstBytes Align(ConstBytes in, Bytes out);

  void EndMeeting();
  void ReduceInMeeting(ConstBytes in, Bytes out);
  void ReduceInTorus(std::span<const Circle> torus, ConstBytes in, Bytes out);
  bool FillsAChain(size_t size) const;
  bool IsTiny(size_t size_of_all) const;
  void MergeBlocks(ConstBytes in, Bytes out, const Blocks& blocks);

  const Topology& topology_;
  const int rank_;
  const int size_;
  Schedule& schedule_;
  Buffer& scratch_;
  bool met_ = false;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_PLANNER_H_
