// The subcommands of the `pcomm` program. Each has a file of its own, and a
// line in the table of main.cc.

#ifndef PCOMM_TOOLS_CLI_SUBCOMMAND_H_
#define PCOMM_TOOLS_CLI_SUBCOMMAND_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace pcomm::cli {

struct Arguments {
  // The words before `--` that are no flags.
  std::vector<std::string> operands;
  std::vector<std::string> rest;  // The words after `--`, untouched.
};

struct Subcommand {
  std::string_view name;
  std::string_view summary;   // One line of `pcomm --help`.
  std::string_view synopsis;  // What follows "pcomm NAME".
  std::string_view description;
  // The ABSL_FLAGs that it accepts. Users may write - for _.
  std::vector<std::string_view> flags;
  // Returns the exit code. An error is printed, and exits with 2 if it is
  // InvalidArgument and with 1 otherwise.
  absl::StatusOr<int> (*run)(const Arguments& arguments);
  // Whether its first operand begins `rest`, as if `--` stood before it.
  bool takes_command = false;
};

// Prints an error as for `run`, and returns its exit code.
int ReportFailure(std::string_view subcommand, const absl::Status& error);

Subcommand BenchSubcommand();
Subcommand CodecSubcommand();
Subcommand DoctorSubcommand();
Subcommand RunSubcommand();

}  // namespace pcomm::cli

#endif  // PCOMM_TOOLS_CLI_SUBCOMMAND_H_
