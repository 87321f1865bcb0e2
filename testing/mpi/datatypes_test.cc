#include <algorithm>
#include <array>
#include <cstdint>
#include <random>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mpi.h"
#include "testing/mpi/support.h"

namespace pcomm::mpi_test {
namespace {

// The model of a datatype lists the offset of each of its ints, as the
// standard's typemap does. It counts in ints, so nothing is padded.
struct Model {
  // Adds `count` copies of `old` from `offset` on.
  void Add(const Model& old, int count, int offset) {
    for (int copy = 0; copy < count && (old.is_marked || !old.offsets.empty());
         ++copy) {
      const int shift = offset + copy * old.extent();
      // Marked bounds outweigh all others.
      const bool is_first = !is_marked && (old.is_marked || offsets.empty());
      if (old.is_marked || !is_marked) {
        lower =
            is_first ? old.lower + shift : std::min(lower, old.lower + shift);
        upper =
            is_first ? old.upper + shift : std::max(upper, old.upper + shift);
      }
      is_marked |= old.is_marked;
      for (const int each : old.offsets) offsets.push_back(each + shift);
    }
  }
  int extent() const { return upper - lower; }

  MPI_Datatype datatype = MPI_DATATYPE_NULL;
  Ints offsets = {};
  int lower = 0;
  int upper = 0;
  bool is_marked = false;
};

constexpr MPI_Aint kInt = sizeof(int);

Model RandomDatatype(std::mt19937& random, int depth) {
  if (depth == 0) return {MPI_INT, {0}, 0, 1};
  const auto between = [&](int least, int most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  std::array<Model, 2> old = {RandomDatatype(random, depth - 1),
                              RandomDatatype(random, between(0, depth - 1))};
  const std::array<int, 2> lengths = {between(0, 3), between(1, 2)};
  const std::array<int, 2> places = {between(-4, 6), between(-4, 6)};
  Model made;
  switch (between(0, 4)) {
    case 0:
      MPI_Type_vector(lengths[0], lengths[1], places[0], old[0].datatype,
                      &made.datatype);
      for (int i = 0; i < lengths[0]; ++i)
        made.Add(old[0], lengths[1], i * places[0] * old[0].extent());
      break;
    case 1:
      MPI_Type_indexed(2, lengths.data(), places.data(), old[0].datatype,
                       &made.datatype);
      for (const int i : {0, 1})
        made.Add(old[0], lengths[i], places[i] * old[0].extent());
      break;
    case 2:
      MPI_Type_create_struct(
          2, lengths.data(),
          std::array{places[0] * kInt, places[1] * kInt}.data(),
          std::array{old[0].datatype, old[1].datatype}.data(), &made.datatype);
      for (const int i : {0, 1}) made.Add(old[i], lengths[i], places[i]);
      break;
    case 3:
      made = {MPI_DATATYPE_NULL, old[0].offsets, places[0],
              places[0] + places[1], true};
      MPI_Type_create_resized(old[0].datatype, places[0] * kInt,
                              places[1] * kInt, &made.datatype);
      break;
    default:
      MPI_Type_create_subarray(2, std::array{4, 3}.data(), lengths.data(),
                               std::array{1, 1}.data(), MPI_ORDER_C,
                               old[0].datatype, &made.datatype);
      for (int row = 1; row <= lengths[0]; ++row)
        made.Add(old[0], lengths[1], (3 * row + 1) * old[0].extent());
      made = {made.datatype, made.offsets, 0, 12 * old[0].extent(), true};
  }
  for (Model& each : old) {
    if (each.datatype != MPI_INT) MPI_Type_free(&each.datatype);
  }
  return made;
}

TEST(DatatypesTest, RandomOnesAgreeWithTheirTypemaps) {
  constexpr int kReach = 100'000;
  const Ints memory = CountingFrom(-kReach, 2 * kReach);
  for (int seed = RankIn(); seed < 3000; seed += SizeOf()) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Model model = RandomDatatype(random, 1 + seed % 3);
    MPI_Type_commit(&model.datatype);
    MPI_Aint lower = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(model.datatype, &lower, &extent);
    ASSERT_EQ(lower, model.lower * kInt);
    ASSERT_EQ(extent, model.extent() * kInt);
    Model twice;
    twice.Add(model, 2, 0);
    Ints packed(twice.offsets.size());
    MPI_Sendrecv(&memory[kReach], 2, model.datatype, 0, 0, packed.data(),
                 static_cast<int>(packed.size()), MPI_INT, 0, 0, MPI_COMM_SELF,
                 MPI_STATUS_IGNORE);
    ASSERT_EQ(packed, twice.offsets);
    MPI_Type_free(&model.datatype);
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
