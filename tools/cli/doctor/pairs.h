// Whether each rank of a job reaches every other.

#ifndef PCOMM_TOOLS_CLI_DOCTOR_PAIRS_H_
#define PCOMM_TOOLS_CLI_DOCTOR_PAIRS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/boot/settings.h"

namespace pcomm::cli {

struct JobReport {
  int rank = 0;
  std::vector<std::string> hosts;  // What each host's first rank said of it.
  // How many messages came by each carrier, and which did not come.
  std::string carriers;
  std::vector<std::string> failures;
  // These say how links carry writes, and why. Each begins with the number of
  // ranks that say so.
  std::vector<std::string> links;
};

// Joins a job, in which each rank sends each other a message. All get the same
// report, through their launcher, so that it comes where pcomm does not
// connect. `describe_host` may be null.
absl::StatusOr<JobReport> CheckPairs(
    const internal::Settings& settings,
    std::string (*describe_host)(const internal::Settings&, int ranks));

}  // namespace pcomm::cli

#endif  // PCOMM_TOOLS_CLI_DOCTOR_PAIRS_H_
