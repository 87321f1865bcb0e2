#ifndef PCOMM_TOOLS_CLI_HELP_H_
#define PCOMM_TOOLS_CLI_HELP_H_

#include <span>
#include <string>

#include "tools/cli/subcommand.h"

namespace pcomm::cli {

// The texts of `pcomm --help` and of `pcomm NAME --help`. Abseil's own would
// list every subcommand's flags, by source file.
std::string Overview(std::span<const Subcommand> subcommands);
std::string Help(const Subcommand& subcommand);

}  // namespace pcomm::cli

#endif  // PCOMM_TOOLS_CLI_HELP_H_
