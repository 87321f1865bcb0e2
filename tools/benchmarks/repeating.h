#ifndef PCOMM_TOOLS_BENCHMARKS_REPEATING_H_
#define PCOMM_TOOLS_BENCHMARKS_REPEATING_H_

#include "tools/benchmarks/contest.h"

namespace pcomm::race {

// A contestant that calls `work` with 0, 1, 2 and so on in each batch.
template <typename Work>
Contestant Repeating(Team team, Work work) {
  return {team, [work](int repeats) {
            for (int i = 0; i < repeats; ++i) work(i);
          }};
}

}  // namespace pcomm::race

#endif  // PCOMM_TOOLS_BENCHMARKS_REPEATING_H_
