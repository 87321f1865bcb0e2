#ifndef PCOMM_TOOLS_CLI_DOCTOR_LIBRARIES_H_
#define PCOMM_TOOLS_CLI_DOCTOR_LIBRARIES_H_

#include <vector>

#include "pcomm/boot/settings.h"
#include "tools/cli/doctor/finding.h"

namespace pcomm::cli {

// Loads UCX and PMIx as a job would, and lists UCX's devices. It opens no port.
std::vector<Finding> ExamineLibraries(const internal::Settings& settings);

}  // namespace pcomm::cli

#endif  // PCOMM_TOOLS_CLI_DOCTOR_LIBRARIES_H_
