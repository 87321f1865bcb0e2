// These tests call the Fortran bindings as gfortran's code does.
// tools/deployments compiles real Fortran.

#include <array>
#include <bit>
#include <cstddef>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mpi.h"
#include "testing/mpi/support.h"

// A reference is passed as Fortran passes any argument.
extern "C" {
using In = const int&;
using Address = MPI_Aint;
using CopySubroutine = void(int*, int*, Address*, Address*, Address*, int*,
                            int*);
using DeleteSubroutine = void(int*, int*, Address*, Address*, int*);

extern int mpipriv1_[7];  // MPI_BOTTOM, MPI_IN_PLACE and MPI_STATUS_IGNORE.
extern int mpipriv2_[6];  // MPI_STATUSES_IGNORE and MPI_ERRCODES_IGNORE.
extern int mpifcmb5_;     // MPI_UNWEIGHTED.
CopySubroutine mpi_comm_dup_fn_;
DeleteSubroutine mpi_comm_null_delete_fn_;

void mpi_allreduce_(void*, void*, In, In, In, In, int&);
void mpi_attr_get_(In, In, int&, int&, int&);
void mpi_attr_put_(In, In, In, int&);
void mpi_buffer_detach_(void*, int&, int&);
void mpi_comm_create_keyval_(CopySubroutine*, DeleteSubroutine*, int&,
                             const Address&, int&);
void mpi_comm_get_attr_(In, In, Address&, int&, int&);
void mpi_comm_get_name_(In, char*, int&, int&, size_t);
void mpi_comm_set_attr_(In, In, const Address&, int&);
void mpi_comm_set_name_(In, const char*, int&, size_t);
void mpi_dist_graph_create_adjacent_(In, In, In, In, In, In, In, In, In, int&,
                                     int&);
void mpi_get_address_(void*, Address&, int&);
void mpi_grequest_start_(void (*)(Address*, MPI_Status*, int*),
                         void (*)(Address*, int*),
                         void (*)(Address*, int*, int*), Address&, int&, int&);
void mpi_info_get_string_(In, const char*, int&, char*, int&, int&, size_t,
                          size_t);
void mpi_info_set_(In, const char*, const char*, int&, size_t, size_t);
void mpi_type_extent_(In, int&, int&);
void mpi_type_hindexed_(In, const int*, const int*, In, int&, int&);
void mpi_waitany_(In, int*, int&, int*, int&);
void mpi_win_get_attr_(In, In, Address&, int&, int&);
void mpi_win_set_attr_(In, In, const Address&, int&);
void pmpi_waitsome_(In, int*, int&, int*, int*, int&);
}

namespace pcomm::mpi_test {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(FortranTest, TheCommonBlocksHoldTheSentinels) {
  int ierror = -1;
  int sum = 1;
  mpi_allreduce_(&mpipriv1_[1], &sum, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD,
                 ierror);
  EXPECT_EQ(ierror, MPI_SUCCESS);
  EXPECT_EQ(sum, SizeOf());

  MPI_Aint bottom = -1;
  mpi_get_address_(&mpipriv1_[0], bottom, ierror);
  EXPECT_EQ(bottom, 0);
  EXPECT_EQ(MPI_F_STATUS_IGNORE, &mpipriv1_[2]);
  EXPECT_EQ(MPI_F_STATUSES_IGNORE, &mpipriv2_[0]);

  MPI_Comm ring = MPI_COMM_NULL;
  mpi_dist_graph_create_adjacent_(MPI_COMM_WORLD, 1, Left(), mpifcmb5_, 1,
                                  Right(), mpifcmb5_, MPI_INFO_NULL, 0, ring,
                                  ierror);
  int degree = 0;
  int weighted = 1;
  MPI_Dist_graph_neighbors_count(ring, &degree, &degree, &weighted);
  EXPECT_EQ(weighted, 0);
  MPI_Comm_free(&ring);
}

TEST(FortranTest, RequestsCountFromOneAndAnIgnoredStatusIsNotWritten) {
  std::array<MPI_Request, 2> requests = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  const auto receive = [&](MPI_Request& request) {
    MPI_Irecv(nullptr, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
  };
  int ierror = 0;
  int index = 0;
  receive(requests[1]);
  mpi_waitany_(2, requests.data(), index, &mpipriv1_[2], ierror);
  EXPECT_EQ(index, 2);
  mpi_waitany_(2, requests.data(), index, &mpipriv1_[2], ierror);
  EXPECT_EQ(index, MPI_UNDEFINED);

  int count = 0;
  Ints indices = {-1, -1};
  receive(requests[0]);
  pmpi_waitsome_(2, requests.data(), count, indices.data(), mpipriv2_, ierror);
  EXPECT_THAT(indices, ElementsAre(1, -1));
  pmpi_waitsome_(2, requests.data(), count, indices.data(), mpipriv2_, ierror);
  EXPECT_EQ(count, MPI_UNDEFINED);
  EXPECT_THAT(mpipriv1_, Each(0));
  EXPECT_THAT(mpipriv2_, Each(0));
}

TEST(FortranTest, ATextIsPaddedWithBlanksAndCutToItsVariable) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_SELF, &comm);
  int ierror = 0;
  int length = 0;
  std::string text = "########";
  mpi_comm_set_name_(comm, " ring  and more", ierror, 7);
  mpi_comm_get_name_(comm, text.data(), length, ierror, 3);
  EXPECT_EQ(text, " ri#####");
  mpi_comm_get_name_(comm, text.data(), length, ierror, 7);
  EXPECT_EQ(text, " ring  #");
  EXPECT_EQ(length, 5);
  MPI_Comm_free(&comm);

  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  mpi_info_set_(info, " key ", "  a value ", ierror, 5, 10);
  int flag = 0;
  length = 0;
  mpi_info_get_string_(info, "key", length, text.data(), flag, ierror, 3, 8);
  EXPECT_EQ(text, " ring  #");
  EXPECT_EQ(length, 7);
  mpi_info_get_string_(info, "key", length, text.data(), flag, ierror, 3, 8);
  EXPECT_EQ(text, "a value ");
  MPI_Info_free(&info);
}

TEST(FortranTest, AnAttributeIsAnIntegerToFortranAndItsAddressToC) {
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, nullptr, &key, nullptr);
  MPI_Comm original = MPI_COMM_NULL;
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_SELF, &original);
  int ierror = 0;
  mpi_attr_put_(original, key, -7, ierror);
  MPI_Comm_dup(original, &copy);
  MPI_Comm_free(&original);

  int flag = 0;
  int* in_c = nullptr;
  MPI_Aint in_fortran = 0;
  MPI_Comm_get_attr(copy, key, static_cast<void*>(&in_c), &flag);
  EXPECT_EQ(*in_c, -7);
  mpi_comm_get_attr_(copy, key, in_fortran, flag, ierror);
  EXPECT_EQ(in_fortran, -7);

  MPI_Comm_set_attr(copy, key, &flag);
  mpi_comm_get_attr_(copy, key, in_fortran, flag, ierror);
  EXPECT_EQ(in_fortran, std::bit_cast<MPI_Aint>(&flag));
  MPI_Comm_free(&copy);
  MPI_Comm_free_keyval(&key);

  int io = 0;
  mpi_attr_get_(MPI_COMM_WORLD, MPI_IO + 1, io, flag, ierror);
  EXPECT_EQ(io, MPI_ANY_SOURCE);
  ReturnErrors();
  mpi_attr_put_(MPI_COMM_WORLD, MPI_IO + 1, 0, ierror);
  EXPECT_THAT(TextOf(ierror),
              HasSubstr("MPI_Attr_put: that attribute is predefined"));
}

TEST(FortranTest, AWindowHasAttributesToo) {
  std::array<int, 3> cells = {};
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(cells.data(), sizeof cells, sizeof(int), MPI_INFO_NULL,
                 MPI_COMM_WORLD, &win);
  int key = MPI_KEYVAL_INVALID;
  MPI_Win_create_keyval(nullptr, nullptr, &key, nullptr);
  int ierror = 0;
  mpi_win_set_attr_(win, key, -9, ierror);
  const auto value_of = [&](int keyval) {
    MPI_Aint value = 0;
    int flag = 0;
    mpi_win_get_attr_(win, keyval, value, flag, ierror);
    return value;
  };
  EXPECT_EQ(value_of(key), -9);
  EXPECT_EQ(value_of(MPI_WIN_BASE + 1), std::bit_cast<MPI_Aint>(&cells));
  EXPECT_EQ(value_of(MPI_WIN_SIZE + 1), 12);
  EXPECT_EQ(value_of(MPI_WIN_MODEL + 1), MPI_WIN_UNIFIED);
  MPI_Win_free(&win);
  MPI_Win_free_keyval(&key);
}

TEST(FortranTest, TheSubroutinesOfAKeyGetIntegers) {
  static MPI_Aint deleted;
  constexpr MPI_Aint kExtra = MPI_Aint{1} << 40;
  int ierror = 0;
  int adding = MPI_KEYVAL_INVALID;
  int copying = MPI_KEYVAL_INVALID;
  mpi_comm_create_keyval_(
      [](int*, int*, Address* extra, Address* in, Address* out, int* flag,
         int* code) {
        *out = *in + *extra;
        *flag = 1;
        *code = MPI_SUCCESS;
      },
      [](int*, int*, Address* value, Address*, int* code) {
        deleted = *value;
        *code = MPI_SUCCESS;
      },
      adding, kExtra, ierror);
  mpi_comm_create_keyval_(mpi_comm_dup_fn_, mpi_comm_null_delete_fn_, copying,
                          0, ierror);
  mpi_comm_set_attr_(MPI_COMM_SELF, adding, 5, ierror);
  MPI_Comm_set_attr(MPI_COMM_SELF, copying, &ierror);

  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_SELF, &copy);
  int flag = 0;
  int* address = nullptr;
  MPI_Comm_get_attr(copy, copying, static_cast<void*>(&address), &flag);
  EXPECT_EQ(address, &ierror);
  MPI_Comm_free(&copy);
  EXPECT_EQ(deleted, kExtra + 5);
  MPI_Comm_free_keyval(&adding);
  MPI_Comm_free_keyval(&copying);
}

TEST(FortranTest, AGeneralizedRequestCallsItsSubroutines) {
  MPI_Aint state = 1;
  MPI_Request request = MPI_REQUEST_NULL;
  int ierror = 0;
  mpi_grequest_start_(
      [](Address* extra, MPI_Status* status, int*) {
        status->MPI_TAG = static_cast<int>(*extra);
      },
      [](Address* extra, int*) { *extra = 0; },
      [](Address* extra, int* complete, int*) { *extra = 10 + *complete; },
      state, request, ierror);
  MPI_Cancel(&request);
  MPI_Grequest_complete(request);
  MPI_Status status;
  MPI_Wait(&request, &status);
  EXPECT_EQ(status.MPI_TAG, 10);
  EXPECT_EQ(state, 0);
}

TEST(FortranTest, NoAddressIsWrittenOverASmallerVariable) {
  const Ints lengths = {1, 1};
  const Ints displacements = {-8, 12};
  MPI_Datatype datatype = MPI_DATATYPE_NULL;
  int ierror = 0;
  mpi_type_hindexed_(2, lengths.data(), displacements.data(), MPI_INTEGER,
                     datatype, ierror);
  Ints words = {-1, -1};
  mpi_type_extent_(datatype, words[0], ierror);
  EXPECT_THAT(words, ElementsAre(24, -1));
  MPI_Type_free(&datatype);

  std::array<char, 256> buffer;
  MPI_Buffer_attach(buffer.data(), buffer.size());
  int size = 0;
  mpi_buffer_detach_(words.data(), size, ierror);
  EXPECT_EQ(size, 256);
  EXPECT_THAT(words, ElementsAre(24, -1));
}

}  // namespace
}  // namespace pcomm::mpi_test
