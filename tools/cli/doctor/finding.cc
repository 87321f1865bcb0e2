#include "tools/cli/doctor/finding.h"

#include "absl/strings/str_format.h"

namespace pcomm::cli {

std::string Tabulate(std::span<const Finding> findings) {
  std::string table;
  for (const Finding& finding : findings) {
    absl::StrAppendFormat(&table, "%-15s %s%s\n", finding.topic,
                          finding.fatal ? "FAILED: " : "", finding.state);
    if (!finding.remedy.empty()) {
      absl::StrAppendFormat(&table, "%-15s -> %s\n", "", finding.remedy);
    }
  }
  return table;
}

}  // namespace pcomm::cli
