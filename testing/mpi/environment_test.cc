#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mpi.h"
#include "testing/mpi/support.h"

namespace pcomm::mpi_test {
namespace {

using ::testing::HasSubstr;

// Returns an empty text if the key is not set.
std::string ValueIn(MPI_Info info, const char* key) {
  char value[MPI_MAX_INFO_VAL + 1] = "";
  int flag = 0;
  MPI_Info_get(info, key, MPI_MAX_INFO_VAL, value, &flag);
  return value;
}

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

TEST(EnvironmentTest, TheToolsInterfaceIsRefusedWithoutTheErrorHandler) {
  int number = 0;
  EXPECT_EQ(MPI_T_init_thread(MPI_THREAD_SINGLE, &number),
            MPI_ERR_UNSUPPORTED_OPERATION);
  EXPECT_EQ(MPI_T_pvar_start(MPI_T_PVAR_SESSION_NULL, MPI_T_PVAR_ALL_HANDLES),
            MPI_ERR_UNSUPPORTED_OPERATION);
}

TEST(EnvironmentTest, TheAbiTellsTheSizesOfItsIntegers) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Abi_get_info(&info);
  EXPECT_EQ(ValueIn(info, "mpi_count_size"), "8");
  MPI_Info_free(&info);
}

TEST(EnvironmentTest, AnUnguidedSplitNamesTheResourceThatRepeatsIt) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Comm unguided = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, info,
                      &unguided);
  MPI_Comm guided = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info,
                      &guided);
  MPI_Info_free(&info);
  // On one host there is no smaller part.
  ASSERT_EQ(guided == MPI_COMM_NULL, unguided == MPI_COMM_NULL);
  if (guided == MPI_COMM_NULL) return;
  EXPECT_LT(SizeOf(unguided), SizeOf());
  EXPECT_EQ(SizeOf(guided), SizeOf(unguided));
  MPI_Comm_free(&guided);
  MPI_Comm_free(&unguided);
}

TEST(EnvironmentTest, AnErrorClassOrCodeGoesOnlyAfterItsText) {
  ReturnErrors();
  int error_class = 0;
  int code = 0;
  MPI_Add_error_class(&error_class);
  MPI_Add_error_code(error_class, &code);
  for (const int each : {code, error_class}) {
    const auto remove =
        each == code ? MPI_Remove_error_code : MPI_Remove_error_class;
    MPI_Add_error_string(each, "diverged");
    EXPECT_THAT(TextOf(remove(each)), HasSubstr("still has a text"));
    MPI_Remove_error_string(each);
    EXPECT_EQ(remove(each), MPI_SUCCESS);
  }
}

}  // namespace
}  // namespace pcomm::mpi_test
