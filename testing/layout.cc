// Compiled into each pcomm_test and pcomm_binary, with that target's numbers.
// self_launch.h declares these; it is not included, so that this file needs no
// dependency.

namespace pcomm::internal {

extern const int kDeclaredRanks = PCOMM_DECLARED_RANKS;
extern const int kDeclaredHosts = PCOMM_DECLARED_HOSTS;

}  // namespace pcomm::internal
