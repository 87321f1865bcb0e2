#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mpi.h"
#include "testing/mpi/support.h"

namespace pcomm::mpi_test {
namespace {

using ::testing::HasSubstr;

TEST(EnvironmentTest, ATestMayInitializeAndFinalizeButNeedNot) {
  ReturnErrors();
  EXPECT_EQ(MPI_Init(nullptr, nullptr), MPI_SUCCESS);
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Get_library_version(version, &length);
  EXPECT_THAT(version, HasSubstr("pcomm"));
  EXPECT_EQ(MPI_Finalize(), MPI_SUCCESS);
}

TEST(EnvironmentTest, AnErrorNamesTheCallAndTheCause) {
  ReturnErrors();
  int word = 0;
  EXPECT_THAT(TextOf(MPI_Send(&word, 1, MPI_INT, 99, 0, MPI_COMM_WORLD)),
              HasSubstr("invalid rank: MPI_Send: dest is 99"));
  EXPECT_EQ(ClassOf(MPI_Send(&word, -1, MPI_INT, 0, 0, MPI_COMM_WORLD)),
            MPI_ERR_COUNT);
  EXPECT_EQ(ClassOf(MPI_Send(nullptr, 1, MPI_INT, 0, 0, MPI_COMM_WORLD)),
            MPI_ERR_BUFFER);
  EXPECT_EQ(ClassOf(MPI_Send(&word, 1, MPI_INT, 0, -7, MPI_COMM_WORLD)),
            MPI_ERR_TAG);
  EXPECT_EQ(ClassOf(MPI_Comm_size(MPI_COMM_WORLD, nullptr)), MPI_ERR_ARG);
  char port[MPI_MAX_PORT_NAME];
  EXPECT_EQ(ClassOf(MPI_Open_port(MPI_INFO_NULL, port)),
            MPI_ERR_UNSUPPORTED_OPERATION);
}

TEST(EnvironmentTest, AFreedHandleAndOneOfAnotherKindAreRefused) {
  ReturnErrors();
  MPI_Datatype spaced = SpacedInt();
  int size = 0;
  EXPECT_EQ(ClassOf(MPI_Comm_size(MPI_Comm_f2c(MPI_Type_c2f(spaced)), &size)),
            MPI_ERR_COMM);
  MPI_Datatype stale = spaced;
  MPI_Type_free(&spaced);
  EXPECT_EQ(ClassOf(MPI_Type_size(stale, &size)), MPI_ERR_TYPE);
  EXPECT_EQ(ClassOf(MPI_Type_free(&stale)), MPI_ERR_TYPE);
}

int last_handled = MPI_SUCCESS;
void NoteError(MPI_Comm* /*comm*/, int* code, ...) { last_handled = *code; }

TEST(EnvironmentTest, TheProgramsHandlerGetsTheProgramsCode) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(NoteError, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Errhandler_free(&handler);
  int error_class = 0;
  int code = 0;
  MPI_Add_error_class(&error_class);
  MPI_Add_error_code(error_class, &code);
  MPI_Add_error_string(code, "diverged");
  MPI_Comm_call_errhandler(MPI_COMM_WORLD, code);
  EXPECT_EQ(ClassOf(last_handled), error_class);
  EXPECT_EQ(TextOf(last_handled), "diverged");
}

TEST(EnvironmentTest, AnInfoValueIsCutToItsBuffer) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "key", "old");
  MPI_Info_set(info, "key", "value");
  char value[3];
  int length = sizeof value;
  int flag = 0;
  MPI_Info_get_string(info, "key", &length, value, &flag);
  EXPECT_STREQ(value, "va");
  EXPECT_EQ(length, 6);
  MPI_Info_free(&info);
}

}  // namespace
}  // namespace pcomm::mpi_test
