// `pcomm-mpi PROGRAM`, which runs one rank on pcomm's MPI under any launcher.

#include <cstdio>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "tools/launch/launch.h"
#include "tools/mpi/installation.h"

namespace {

constexpr char kHelp[] = R"(Usage: pcomm-mpi [--] PROGRAM [ARGS]

Runs a program that was built for MPICH, or for the standard ABI, on pcomm.
Let your launcher start it for each rank:

  srun --mpi=pmix -n 64 pcomm-mpi ./solver
  mpirun -n 64 pcomm-mpi ./solver
)";

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> command(argv + 1, argv + argc);
  if (!command.empty() && (command[0] == "--help" || command[0] == "-h")) {
    std::fputs(kHelp, stdout);
    return 0;
  }
  if (!command.empty() && command[0] == "--") command.erase(command.begin());
  if (command.empty()) {
    std::fputs(kHelp, stderr);
    return 2;
  }
  absl::Status status = pcomm::mpi_tools::UseInstalledMpi();
  if (status.ok()) status = pcomm::launch::Become(command);
  absl::FPrintF(stderr, "pcomm-mpi: %s\n", status.message());
  return pcomm::launch::ShellsExitCode(status).value_or(1);
}
