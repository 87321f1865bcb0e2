#ifndef PCOMM_TOOLS_LAUNCH_IS_RANK_H_
#define PCOMM_TOOLS_LAUNCH_IS_RANK_H_

namespace pcomm::launch {

// Whether some launcher, ours or a cluster's, started this process as a rank.
// If so, it must not start ranks of its own.
bool IsRank();

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_IS_RANK_H_
