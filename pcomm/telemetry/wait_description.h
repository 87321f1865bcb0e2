// What a thread waits for, in words.

#ifndef PCOMM_TELEMETRY_WAIT_DESCRIPTION_H_
#define PCOMM_TELEMETRY_WAIT_DESCRIPTION_H_

#include <span>
#include <string>
#include <vector>

namespace pcomm::internal {

struct WaitDescription {
  std::string what;             // It completes "rank 2 waits ...".
  std::string hint = {};        // It gives the likely reason, if there is one.
  std::vector<int> peers = {};  // These could end it, or any if it is empty.
};

// Returns words like "rank 2 waits on channel 'east' from rank 1, which has not
// opened it; rank 1 opened 'East'".
std::string Sentence(int rank, const WaitDescription& wait);

// Returns a line for each wait, and one for a cycle among them if there is any.
std::string ExplainHang(
    std::span<const std::vector<WaitDescription>> waits_by_rank);

}  // namespace pcomm::internal

#endif  // PCOMM_TELEMETRY_WAIT_DESCRIPTION_H_
