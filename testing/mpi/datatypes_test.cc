#include <algorithm>
#include <array>
#include <cstdint>
#include <random>
#include <vector>

#include "absl/status/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mpi.h"
#include "testing/fuzz/input.h"
#include "testing/mpi/datatype_model.h"
#include "testing/mpi/support.h"

namespace pcomm::mpi_test {
namespace {

TEST(DatatypesTest, RandomOnesAgreeWithTheirTypemaps) {
  ReturnErrors();
  for (int seed = RankIn(); seed < 1000; seed += SizeOf()) {
    std::mt19937 random(seed);
    std::array<uint8_t, 256> choices = {};
    std::ranges::generate(choices,
                          [&] { return static_cast<uint8_t>(random()); });
    FuzzInput input(choices.data(), choices.size());
    ASSERT_EQ(CheckDatatypes(input), absl::OkStatus()) << "seed " << seed;
  }
}

TEST(DatatypesTest, AStructIsPaddedCountedAndDecoded) {
  const std::array<int, 2> lengths = {2, 1};
  MPI_Datatype record = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(2, lengths.data(),
                         std::array<MPI_Aint, 2>{0, 16}.data(),
                         std::array{MPI_DOUBLE, MPI_CHAR}.data(), &record);
  MPI_Aint lower = 0;
  MPI_Aint extent = 0;
  MPI_Type_get_extent(record, &lower, &extent);
  EXPECT_EQ(extent, 24);

  MPI_Status status = {};
  MPI_Status_set_elements(&status, MPI_BYTE, 17 + 8);
  int elements = 0;
  MPI_Get_elements(&status, record, &elements);
  EXPECT_EQ(elements, 4);
  EXPECT_EQ(CountIn(status, record), MPI_UNDEFINED);

  Ints integers(3);
  std::array<MPI_Aint, 2> addresses = {};
  std::array<MPI_Datatype, 2> members = {};
  MPI_Type_get_contents(record, 3, 2, 2, integers.data(), addresses.data(),
                        members.data());
  EXPECT_EQ(integers, (Ints{2, 2, 1}));
  EXPECT_EQ(addresses[1], 16);
  EXPECT_EQ(members[1], MPI_CHAR);
  MPI_Type_free(&record);
}

TEST(DatatypesTest, ACyclicArrayEndsWithAShortBlock) {
  MPI_Datatype part = MPI_DATATYPE_NULL;
  MPI_Type_create_darray(2, 1, 1, Ints{7}.data(),
                         Ints{MPI_DISTRIBUTE_CYCLIC}.data(), Ints{2}.data(),
                         Ints{2}.data(), MPI_ORDER_C, MPI_INT, &part);
  MPI_Type_commit(&part);
  Ints packed(3);
  int position = 0;
  MPI_Pack(CountingFrom(0, 7).data(), 1, part, packed.data(), 12, &position,
           MPI_COMM_WORLD);
  EXPECT_EQ(packed, (Ints{2, 3, 6}));
  MPI_Type_free(&part);
}

TEST(DatatypesTest, TheExternalFormIsBigEndianAndShortensALong) {
  long value = -2;
  std::array<uint8_t, 4> bytes = {};
  MPI_Aint position = 0;
  MPI_Pack_external("external32", &value, 1, MPI_LONG, bytes.data(), 4,
                    &position);
  EXPECT_THAT(bytes, ::testing::ElementsAre(0xff, 0xff, 0xff, 0xfe));
  position = value = 0;
  MPI_Unpack_external("external32", bytes.data(), 4, &position, &value, 1,
                      MPI_LONG);
  EXPECT_EQ(value, -2);
}

TEST(DatatypesTest, TheExternalFormOfALongDoubleHas128Bits) {
  long double value = -1.5;
  std::array<uint8_t, 16> bytes = {};
  MPI_Aint position = 0;
  MPI_Pack_external("external32", &value, 1, MPI_LONG_DOUBLE, bytes.data(), 16,
                    &position);
  EXPECT_EQ(bytes, (std::array<uint8_t, 16>{0xbf, 0xff, 0x80}));
  value = position = 0;
  MPI_Unpack_external("external32", bytes.data(), 16, &position, &value, 1,
                      MPI_LONG_DOUBLE);
  EXPECT_EQ(value, -1.5);
}

TEST(DatatypesTest, NestingHasALimit) {
  ReturnErrors();
  MPI_Datatype inner = MPI_INT;
  MPI_Datatype outer = MPI_DATATYPE_NULL;
  for (int depth = 1; depth <= 4096; ++depth) {
    ASSERT_EQ(MPI_Type_contiguous(1, inner, &outer), MPI_SUCCESS);
    if (depth > 1) MPI_Type_free(&inner);
    inner = outer;
  }
  EXPECT_EQ(ClassOf(MPI_Type_contiguous(1, inner, &outer)), MPI_ERR_TYPE);
  MPI_Type_free(&inner);
}

TEST(DatatypesTest, ListedRunsHaveALimitThatRegularOnesLack) {
  ReturnErrors();
  MPI_Datatype comb = MPI_DATATYPE_NULL;
  ASSERT_EQ(MPI_Type_vector((1 << 27) + 1, 1, 2, MPI_CHAR, &comb), MPI_SUCCESS);
  MPI_Datatype combs = MPI_DATATYPE_NULL;
  const std::array<int, 2> places = {0, 2};
  EXPECT_EQ(
      ClassOf(MPI_Type_create_indexed_block(2, 1, places.data(), comb, &combs)),
      MPI_ERR_NO_MEM);
  ASSERT_EQ(MPI_Type_vector(2, 1, 2, comb, &combs), MPI_SUCCESS);
  MPI_Type_free(&combs);
  MPI_Type_free(&comb);
}

TEST(DatatypesTest, SizesBeyondAnIntNeedTheLargeFormAndOverflowsAreRefused) {
  ReturnErrors();
  MPI_Datatype large = MPI_DATATYPE_NULL;
  MPI_Type_contiguous_c(MPI_Count{1} << 40, MPI_INT, &large);
  int small_size = 0;
  MPI_Count size = 0;
  MPI_Type_size(large, &small_size);
  MPI_Type_size_c(large, &size);
  EXPECT_EQ(small_size, MPI_UNDEFINED);
  EXPECT_EQ(size, MPI_Count{1} << 42);
  MPI_Datatype larger = MPI_DATATYPE_NULL;
  EXPECT_EQ(ClassOf(MPI_Type_contiguous(1 << 30, large, &larger)), MPI_ERR_ARG);
  MPI_Type_free(&large);
}

}  // namespace
}  // namespace pcomm::mpi_test
