/* Counts the ranks, and says which MPI they have. tools/deployments builds it in many ways.
 *
 *   census abort CODE        The last rank aborts, while the others wait for it.
 *   census without NAME...   Fails if the process has a library or a symbol of such a name. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const char* const task = argc > 2 ? argv[1] : "";
  int rank = 0, size = 0, found = 0, *application = NULL;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &application, &found);
  if (strcmp(task, "abort") == 0 && rank == size - 1) MPI_Abort(MPI_COMM_WORLD, atoi(argv[2]));

  int counts[2] = {1, found && *application > 0};
  MPI_Allreduce(MPI_IN_PLACE, counts, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  for (int i = 2; strcmp(task, "without") == 0 && i < argc; ++i) {
    if (dlopen(argv[i], RTLD_LAZY | RTLD_NOLOAD) != NULL || dlsym(RTLD_DEFAULT, argv[i]) != NULL) {
      fprintf(stderr, "the process has %s\n", argv[i]);
      return 1;
    }
  }

  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Get_library_version(version, &length);
  if (rank == 0) printf("%d ranks, %d of later programs, on %s\n", counts[0], counts[1], version);
  return MPI_Finalize();
}
