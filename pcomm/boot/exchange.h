#ifndef PCOMM_BOOT_EXCHANGE_H_
#define PCOMM_BOOT_EXCHANGE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/base/options.h"

namespace pcomm::internal {

// Gives every rank every rank's text, of any length. If some rank brings an
// error instead, all fail: it with its own, and the others with the lowest such
// rank's.
absl::StatusOr<std::vector<std::string>> Exchange(
    const Bootstrap& bootstrap, const absl::StatusOr<std::string>& mine);

}  // namespace pcomm::internal

#endif  // PCOMM_BOOT_EXCHANGE_H_
