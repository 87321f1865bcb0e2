#ifndef PCOMM_TOOLS_CLI_DOCTOR_LIMITS_H_
#define PCOMM_TOOLS_CLI_DOCTOR_LIMITS_H_

#include <vector>

#include "pcomm/boot/settings.h"
#include "tools/cli/doctor/finding.h"

namespace pcomm::cli {

// What the kernel allows this process, as a rank of a job of `ranks`.
std::vector<Finding> ExamineLimits(const internal::Settings& settings,
                                   int ranks);

}  // namespace pcomm::cli

#endif  // PCOMM_TOOLS_CLI_DOCTOR_LIMITS_H_
