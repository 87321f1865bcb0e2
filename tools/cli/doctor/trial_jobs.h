#ifndef PCOMM_TOOLS_CLI_DOCTOR_TRIAL_JOBS_H_
#define PCOMM_TOOLS_CLI_DOCTOR_TRIAL_JOBS_H_

#include <vector>

#include "pcomm/boot/settings.h"
#include "tools/cli/doctor/finding.h"

namespace pcomm::cli {

// Runs a job of two ranks on this host, and another on two network namespaces.
// It forks, so call it while this process has one thread.
std::vector<Finding> RunTrialJobs(const internal::Settings& settings);

}  // namespace pcomm::cli

#endif  // PCOMM_TOOLS_CLI_DOCTOR_TRIAL_JOBS_H_
