// Carries out the transfers of a collective, a message at a time.

#ifndef PCOMM_COLLECTIVE_LANE_MOVER_H_
#define PCOMM_COLLECTIVE_LANE_MOVER_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/lanes.h"
#include "pcomm/collective/plan_identity.h"
#include "pcomm/collective/purpose.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/engine/countdown.h"

namespace pcomm::collective_internal {

// Works through `schedule`, and returns whether it has ended. Without `wait` it
// stops at a lane that is not ready, and notes that as the obstacle. After a
// timeout it can go on.
absl::StatusOr<bool> Advance(Lanes& lanes, const Purpose& purpose,
                             PlanChoices& choices, Schedule& schedule,
                             Countdown* wait);

// A blocking barrier, broadcast or all-reduce that is no more than the meeting,
// for which a schedule would take longer than the messages. The meeting's lanes
// must have been accepted.
absl::Status MeetAtOnce(Lanes& lanes, const Purpose& purpose,
                        PlanChoices& choices, ConstBytes in, Bytes out,
                        Countdown& wait);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_LANE_MOVER_H_
