#ifndef PCOMM_TESTING_PROGRAMS_PLAY_H_
#define PCOMM_TESTING_PROGRAMS_PLAY_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "pcomm/pcomm.h"
#include "testing/programs/program.h"
#include "testing/programs/record.h"
#include "testing/programs/settlement.h"

namespace pcomm::programs {

// Plays this rank's parts, and then leaves or drops the job. `on_scene` is
// called before each part, and with the number of scenes before the end. With a
// settlement, the rank drops all that it has before it leaves.
void Play(Job job, const Program& program, Record& record,
          absl::FunctionRef<void(size_t scene)> on_scene,
          Settlement* settlement = nullptr);

}  // namespace pcomm::programs

#endif  // PCOMM_TESTING_PROGRAMS_PLAY_H_
