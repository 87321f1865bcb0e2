// Carries a result from a child process to its parent, through a file.

#ifndef PCOMM_TOOLS_LAUNCH_REPORT_H_
#define PCOMM_TOOLS_LAUNCH_REPORT_H_

#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"
#include "tools/launch/options.h"

namespace pcomm::launch {

void WriteReport(const absl::StatusOr<Outcome>& result,
                 const internal::Descriptor& file);

bool HasReport(const internal::Descriptor& file);

// The first result that was written. Aborted if there is none.
absl::StatusOr<Outcome> ReadReport(const internal::Descriptor& file);

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_REPORT_H_
