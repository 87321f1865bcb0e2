// The rows of the race. Each holds its contests on every rank.

#ifndef PCOMM_TOOLS_BENCHMARKS_ROWS_H_
#define PCOMM_TOOLS_BENCHMARKS_ROWS_H_

#include "pcomm/pcomm.h"

namespace pcomm::race {

void CollectiveRow(Group& world);
void CrowdedRow(Group& world);
void SolverRow(Group& world);
void LatencyRow(Group& world);
void RateRow(Group& world);
void RequestsRow(Group& world);
void TaggedRow(Group& world);
void TcpRow(Group& world);

}  // namespace pcomm::race

#endif  // PCOMM_TOOLS_BENCHMARKS_ROWS_H_
