#ifndef PCOMM_TOOLS_MPI_INSTALLATION_H_
#define PCOMM_TOOLS_MPI_INSTALLATION_H_

#include "absl/status/status.h"

namespace pcomm::mpi_tools {

// Changes the environment, so that the programs which this process starts get
// their MPI from the installation that it belongs to.
absl::Status UseInstalledMpi();

}  // namespace pcomm::mpi_tools

#endif  // PCOMM_TOOLS_MPI_INSTALLATION_H_
