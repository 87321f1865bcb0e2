// Sequences of calls of the public API, on several simulated ranks and with
// faults, against the model.

#include <cstddef>
#include <cstdint>

#include "absl/log/check.h"
#include "testing/programs/program.h"
#include "testing/programs/simulated.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  pcomm::programs::Tally tally;
  CHECK_OK(RunSimulated(pcomm::programs::ProgramOfBytes({data, size}), tally));
  return 0;
}
