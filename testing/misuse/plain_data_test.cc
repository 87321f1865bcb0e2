#include <array>
#include <chrono>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "pcomm/pcomm.h"

namespace pcomm {
namespace {

enum class Phase : uint8_t { kSolid };

struct Particle {
  double position[3];
  std::array<float, 2> spin;
  Phase phase;
  Rank owner;
};

template <typename Field>
struct Buried {
  int before[40];
  struct {
    Particle particle;
    Field fields[2];
  } inner;
  char after;
};

template <typename Field>
struct Derived : Particle {
  Field last;
};

template <size_t kFields>
struct Wide {
  char fields[kFields];
};

struct Referring {
  int first;
  int& second;
};

union Either {
  int number;
  float real;
};

template <bool kVouchedFor>
class Opaque {
 public:
  int value() const { return value_; }

 private:
  int value_ = 0;
};

template <size_t kAlignment>
struct alignas(kAlignment) Aligned {
  int value;
};

}  // namespace

template <>
inline constexpr bool kHoldsNoPointer<Opaque<true>> = true;

namespace {

TEST(PlainDataTest, ValuesAndStructsOfThemQualify) {
  EXPECT_TRUE(PlainData<std::byte>);
  EXPECT_TRUE(PlainData<std::complex<double>>);
  EXPECT_TRUE(PlainData<std::chrono::seconds>);
  EXPECT_TRUE(PlainData<NoHeader>);
  EXPECT_TRUE(PlainData<Buried<Ticket<int>>>);
  EXPECT_TRUE(PlainData<Derived<int>>);
}

TEST(PlainDataTest, HalfPrecisionNumbersQualify) {
  EXPECT_TRUE(PlainData<Float16>);
  EXPECT_TRUE(PlainData<Buried<BFloat16>>);
  EXPECT_TRUE(PlainData<Located<Float16>>);
#ifdef PCOMM_INTERNAL_HAS_FLOAT16
  EXPECT_TRUE(PlainData<Buried<_Float16>>);
#endif
#ifdef PCOMM_INTERNAL_HAS_BFLOAT16
  EXPECT_TRUE(PlainData<Buried<__bf16>>);
#endif
}

TEST(PlainDataTest, AnAddressIsFoundWhereverItHides) {
  EXPECT_FALSE(PlainData<int*>);
  EXPECT_FALSE(PlainData<Buried<const char*>>);
  EXPECT_FALSE(PlainData<Buried<void (*)()>>);
  EXPECT_FALSE(PlainData<Buried<std::string_view>>);
  EXPECT_FALSE((PlainData<Buried<std::array<int*, 1>>>));
  EXPECT_FALSE(PlainData<Derived<int*>>);
  EXPECT_FALSE(PlainData<std::span<int>>);
  EXPECT_FALSE(PlainData<std::string>);
  EXPECT_FALSE(PlainData<Referring>);
}

TEST(PlainDataTest, WhatCannotBeLookedIntoQualifiesOnlyIfVouchedFor) {
  EXPECT_FALSE(PlainData<Either>);
  EXPECT_FALSE(PlainData<Buried<Opaque<false>>>);
  EXPECT_TRUE(PlainData<Buried<Opaque<true>>>);
  EXPECT_TRUE(PlainData<Wide<1024>>);
  EXPECT_FALSE(PlainData<Wide<1025>>);
}

TEST(PlainDataTest, ATypeMustBeUnqualifiedAndAlignedToALineAtMost) {
  EXPECT_FALSE(PlainData<const int>);
  EXPECT_FALSE(PlainData<int[2]>);
  EXPECT_TRUE(PlainData<Aligned<64>>);
  EXPECT_FALSE(PlainData<Aligned<128>>);
}

}  // namespace
}  // namespace pcomm
