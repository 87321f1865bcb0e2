// Checks the arguments of any collective, and picks its algorithm. Blocking
// calls and planned ones both come through here.

#ifndef PCOMM_COLLECTIVE_CALL_SHAPE_H_
#define PCOMM_COLLECTIVE_CALL_SHAPE_H_

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/call.h"
#include "pcomm/collective/counts.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/planner.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"
#include "pcomm/datatype/element_type.h"

namespace pcomm::collective_internal {

// Holds one rank's arguments, with sizes in bytes in place of its buffers. For
// a broadcast, both sizes are that of the data.
struct CallShape {
  Collective collective;
  const ElementType& type;
  size_t in_size = 0;
  size_t out_size = 0;
  int root = 0;
  Reducer reducer = {};
  BlockLayout in_blocks = {};
  BlockLayout out_blocks = {};
  bool has_initial = true;
  ArgumentCheck check = ArgumentCheck::kRun;

  bool uneven() const {
    return collective >= Collective::kGatherUneven &&
           collective <= Collective::kReduceScatterUneven;
  }
};

inline CallShape ShapeOf(const CollectiveCall& call) {
  return {call.collective,
          call.type,
          call.buffers.in.size(),
          call.buffers.out.size(),
          call.root,
          call.reducer,
          call.in_blocks,
          call.out_blocks,
          call.buffers.initial != nullptr,
          call.check};
}

// Returns InvalidArgument for what this rank can see to be wrong by itself. The
// next three functions take only shapes that pass.
absl::Status ValidateShape(const Topology& topology, const CallShape& shape);

// Returns the part of the shape that all ranks must agree on.
CollectiveArgs ArgsOf(const CallShape& shape);

// Returns what `rank` trades with `peer` in an uneven collective.
PeerCounts CountsOf(const CallShape& shape, int rank, int peer);

// Adds the collective's steps to a schedule that has just begun.
void PlanSteps(const CallShape& shape, ArgumentCheck check, Planner& planner);

// Holds a collective that can be started any number of times, on any buffers of
// these sizes. It refers to the shape's type and to its reducer's function.
struct PlannedCollective {
  CollectiveArgs args;
  size_t in_size = 0;
  size_t out_size = 0;
  Schedule schedule = {};
};

// Validates a collective, and plans it into `planned`, whose memory is used
// again. It involves no other rank.
absl::Status PlanInto(PlannedCollective& planned, Planner& planner,
                      const CallShape& shape, ArgumentCheck check);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_CALL_SHAPE_H_
