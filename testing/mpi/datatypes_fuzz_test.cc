#include <cstddef>
#include <cstdint>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "mpi.h"
#include "testing/fuzz/input.h"
#include "testing/mpi/datatype_model.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  int is_running = 0;
  MPI_Initialized(&is_running);
  if (is_running == 0) {
    MPI_Init(nullptr, nullptr);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  }
  pcomm::FuzzInput input(data, size);
  CHECK_OK(pcomm::mpi_test::CheckDatatypes(input));
  return 0;
}
