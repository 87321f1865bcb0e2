// These help to test the compression of tagged messages that repeat.

#ifndef PCOMM_TESTING_SUITE_REPEATED_MESSAGES_H_
#define PCOMM_TESTING_SUITE_REPEATED_MESSAGES_H_

#include <cstddef>
#include <vector>

#include "pcomm/pcomm.h"

namespace pcomm::suite {

// Each `field` is another quantity, and changes a little with each step.
std::vector<double> Field(int field, int step, size_t count);

// Has this rank answer every probe as if the wire were very slow.
void PretendSlowWires(Job& job);

// Returns how much of the rank's budget its histories hold.
size_t HistoryBytesOf(Job& job);

// Returns the sums over both directions and all peers.
Counters CountTagged(Job& job);

// Returns what share of the tagged bytes since `before` has crossed the wire.
double ShareOnTheWire(Job& job, const Counters& before = {});

}  // namespace pcomm::suite

#endif  // PCOMM_TESTING_SUITE_REPEATED_MESSAGES_H_
