// What a thread waits for, in words.

#ifndef PCOMM_ENGINE_INSIGHT_WAIT_H_
#define PCOMM_ENGINE_INSIGHT_WAIT_H_

#include <span>
#include <string>
#include <vector>

namespace pcomm::internal {

struct Wait {
  std::string what;             // Completes "rank 2 waits ...".
  std::string hint = {};        // The likely reason, if there is a sign of one.
  std::vector<int> peers = {};  // That could end it; empty if any could.
};

// As in "rank 2 waits on channel 'east' from rank 1, which has not opened it;
// rank 1 opened 'East'".
std::string Sentence(int rank, const Wait& wait);

// A line for each wait, and one for a cycle among them if there is any.
std::string ExplainHang(std::span<const std::vector<Wait>> waits_by_rank);

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_INSIGHT_WAIT_H_
