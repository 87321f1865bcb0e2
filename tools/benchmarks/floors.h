// What two ranks reach with no library and no checks.

#ifndef PCOMM_TOOLS_BENCHMARKS_FLOORS_H_
#define PCOMM_TOOLS_BENCHMARKS_FLOORS_H_

#include <cstddef>

#include "tools/benchmarks/contest.h"

namespace pcomm::race {

// Shared memory: fill a slot, store a flag, spin, read. A ping-pong has two
// slots each way, and a stream of words has `slots`.
Contestant BareRingPingPong(int rank, size_t bytes);
Contestant BareRingStream(int rank, int slots);

// A spinning, non-blocking TCP socket on loopback, with TCP_NODELAY.
Contestant RawSocketPingPong(int rank, size_t bytes);

}  // namespace pcomm::race

#endif  // PCOMM_TOOLS_BENCHMARKS_FLOORS_H_
