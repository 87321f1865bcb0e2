// What a thread waits for, in words.

#ifndef PCOMM_TELEMETRY_WAIT_DESCRIPTION_H_
#define PCOMM_TELEMETRY_WAIT_DESCRIPTION_H_

#include <span>
#include <string>
#include <vector>

namespace pcomm::internal {

struct WaitDescription {
  std::string what;             // Completes "rank 2 waits ...".
  std::string hint = {};        // The likely reason, if there is a sign of one.
  std::vector<int> peers = {};  // That could end it; empty if any could.
};

// As in "rank 2 waits on channel 'east' from rank 1, which has not opened it;
// rank 1 opened 'East'".
std::string Sentence(int rank, const WaitDescription& wait);

// A line for each wait, and one for a cycle among them if there is any.
std::string ExplainHang(
    std::span<const std::vector<WaitDescription>> waits_by_rank);

}  // namespace pcomm::internal

#endif  // PCOMM_TELEMETRY_WAIT_DESCRIPTION_H_
