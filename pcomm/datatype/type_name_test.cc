#include "pcomm/datatype/type_name.h"

#include <string_view>
#include <utility>

#include "gtest/gtest.h"

namespace pcomm::internal {
namespace {

TEST(TypeNameTest, BothCompilersSpellingsComeToOne) {
  const std::pair<std::string_view, std::string_view> kSpellings[] = {
      {"{anonymous}::Cell", "(anonymous namespace)::Cell"},
      {"Box<long unsigned int>", "Box<unsigned long>"},
      {"Box<long long int, short int>", "Box<long, short>"},
      {"std::array<std::array<float, 3>, 2>",
       "std::__1::array<std::__1::array<float, 3UL>, 2UL>"},
      {"Box<Box<int> >", "Box<Box<int>>"},
      {"Box<double [3]>", "Box<double[3]>"}};
  for (const auto& [gcc, clang] : kSpellings) {
    EXPECT_EQ(CanonicalTypeName(gcc), CanonicalTypeName(clang));
  }
}

TEST(TypeNameTest, DifferentTypesKeepDifferentNames) {
  EXPECT_NE(CanonicalTypeName("Box<int>"),
            CanonicalTypeName("Box<unsigned int>"));
  EXPECT_NE(CanonicalTypeName("Box<char>"),
            CanonicalTypeName("Box<signed char>"));
  EXPECT_NE(CanonicalTypeName("a::Cell"), CanonicalTypeName("b::Cell"));
  EXPECT_EQ(CanonicalTypeName("Box<long double>"), "Box<long double>");
}

TEST(TypeNameTest, IsTakenFromEitherCompilersSignature) {
  EXPECT_EQ(TypeNameIn("auto Name() [with T = Box<int [2]>]"), "Box<int[2]>");
  EXPECT_EQ(TypeNameIn("auto Name() [T = Box<int[2]>]"), "Box<int[2]>");
}

}  // namespace
}  // namespace pcomm::internal
