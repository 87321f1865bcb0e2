// An error ends the job unless a test says otherwise, so most calls need no
// check of their code.

#ifndef PCOMM_TESTING_MPI_SUPPORT_H_
#define PCOMM_TESTING_MPI_SUPPORT_H_

#include <numeric>
#include <string>
#include <vector>

#include "mpi.h"

namespace pcomm::mpi_test {

using Ints = std::vector<int>;

inline int RankIn(MPI_Comm comm = MPI_COMM_WORLD) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

inline int SizeOf(MPI_Comm comm = MPI_COMM_WORLD) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

inline int Right() { return (RankIn() + 1) % SizeOf(); }
inline int Left() { return (RankIn() + SizeOf() - 1) % SizeOf(); }

inline Ints CountingFrom(int first, int count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

inline void ReturnErrors() {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

inline int ClassOf(int code) {
  int error_class = 0;
  MPI_Error_class(code, &error_class);
  return error_class;
}

inline std::string TextOf(int code) {
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(code, text, &length);
  return text;
}

inline int CountIn(const MPI_Status& status, MPI_Datatype datatype = MPI_INT) {
  int count = 0;
  MPI_Get_count(&status, datatype, &count);
  return count;
}

// Returns a committed datatype of one int and a gap of the same size.
inline MPI_Datatype SpacedInt() {
  MPI_Datatype spaced = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
  MPI_Type_commit(&spaced);
  return spaced;
}

// Returns the intercommunicator between the even and the odd ranks.
inline MPI_Comm EvenAgainstOdd() {
  MPI_Comm side = MPI_COMM_NULL;
  MPI_Comm both = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, RankIn() % 2, 0, &side);
  MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, 1 - RankIn() % 2, 7, &both);
  MPI_Comm_free(&side);
  return both;
}

}  // namespace pcomm::mpi_test

#endif  // PCOMM_TESTING_MPI_SUPPORT_H_
