// Reads the command line of mpiexec, in MPICH's spelling and in Open MPI's.

#ifndef PCOMM_TOOLS_MPI_COMMAND_LINE_H_
#define PCOMM_TOOLS_MPI_COMMAND_LINE_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/launch/launch.h"

namespace pcomm::mpi_tools {

struct CommandLine {
  enum class Wish { kRun, kHelp, kVersion };

  Wish wish = Wish::kRun;
  launch::Options options;
  std::vector<launch::Application> applications;
  // The job is ended after this many seconds, unless it is 0.
  int timeout = 0;
};

// `words` follow the program's name. MPIEXEC_TIMEOUT is read too.
absl::StatusOr<CommandLine> ParseCommandLine(
    std::span<const std::string> words);

}  // namespace pcomm::mpi_tools

#endif  // PCOMM_TOOLS_MPI_COMMAND_LINE_H_
