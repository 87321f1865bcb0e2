#ifndef PCOMM_TOOLS_CLI_DOCTOR_FINDING_H_
#define PCOMM_TOOLS_CLI_DOCTOR_FINDING_H_

#include <span>
#include <string>

namespace pcomm::cli {

struct Finding {
  std::string topic;
  std::string state;
  std::string remedy = {};  // Empty if nothing is wanting.
  bool fatal = false;       // No job works like this.
};

// A line for each, and another for its remedy.
std::string Tabulate(std::span<const Finding> findings);

}  // namespace pcomm::cli

#endif  // PCOMM_TOOLS_CLI_DOCTOR_FINDING_H_
