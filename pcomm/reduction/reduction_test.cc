#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <random>
#include <span>
#include <type_traits>
#include <vector>

#include "gtest/gtest.h"
#include "pcomm/codec/testing/simd_target.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/float16.h"
#include "pcomm/plain_data.h"
#include "pcomm/reduction/half.h"
#include "pcomm/reduction/reducer.h"
#include "pcomm/reductions.h"

namespace pcomm::collective_internal {
namespace {

using Bytes = std::vector<std::byte>;

static_assert(sizeof(Float16) == 2 && PlainData<Float16> && Float16() == 0);
static_assert(sizeof(BFloat16) == 2 && PlainData<BFloat16> && BFloat16() == 0);
static_assert(!std::is_convertible_v<float, Float16>);
static_assert(ReductionOf<Mean, std::complex<float>> &&
              !ReductionOf<Mean, int>);
static_assert(ReductionOf<Max, Located<Float16>> &&
              !ReductionOf<Max, std::complex<float>>);
static_assert(!ReductionOf<Sum, std::byte> && !ReductionOf<Product, NoHeader>);
static_assert(!ReductionOf<LogicalOr, float> &&
              !ReductionOf<LogicalOr, std::byte>);
static_assert(!ReductionOf<BitwiseOr, Float16> &&
              !ReductionOf<InRankOrder<Mean>, float>);
static_assert(Product()(uint16_t{0xffff}, uint16_t{0xffff}) == 1);
static_assert(Product()(INT32_MIN, -1) == INT32_MIN);
static_assert(LogicalAnd()(2, 4) == 1 && LogicalOr()(0, 4) == 1 &&
              LogicalXor()(2, 4) == 0);
static_assert(Min()(Located<Float16>{Float16(0.0F), 1},
                    Located<Float16>{Float16(-0.0F), 2})
                  .location == 2);

template <typename T>
T FromBits(uint32_t bits) {
  return std::bit_cast<T>(static_cast<uint16_t>(bits));
}

template <typename T>
uint32_t Rounded(float value) {
  return std::bit_cast<uint16_t>(T(value));
}

template <typename T>
std::byte* BytesAt(T* elements) {
  return reinterpret_cast<std::byte*>(elements);
}

// Each number is checked against the format's definition, and so is the
// rounding of the floats around the midpoint between it and the next.
template <typename T>
void CheckFormat(int fraction_bits, int bias) {
  const uint32_t infinity = 0x7fffU >> fraction_bits << fraction_bits;
  const auto value_of = [&](uint32_t bits) {
    const int exponent = static_cast<int>(bits >> fraction_bits);
    const uint32_t one = 1U << fraction_bits;
    return std::ldexp(bits % one + (exponent > 0 ? one : 0),
                      std::max(exponent, 1) - bias - fraction_bits);
  };
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const uint32_t magnitude = bits & 0x7fff;
    const float sign = bits == magnitude ? 1 : -1;
    const float value = FromBits<T>(bits);
    if (magnitude > infinity) {
      ASSERT_TRUE(std::isnan(value));
      ASSERT_EQ(Rounded<T>(value), bits | 1U << (fraction_bits - 1));
      continue;
    }
    ASSERT_EQ(Rounded<T>(value), bits);
    if (magnitude == infinity) continue;
    ASSERT_EQ(value, sign * value_of(magnitude));
    const auto middle = static_cast<float>(
        sign * (value_of(magnitude) + value_of(magnitude + 1)) / 2);
    ASSERT_EQ(Rounded<T>(middle), bits + bits % 2);
    ASSERT_EQ(Rounded<T>(std::nextafter(middle, 0.0F)), bits);
    ASSERT_EQ(Rounded<T>(std::nextafter(middle, sign * INFINITY)), bits + 1);
  }
  EXPECT_EQ(Rounded<T>(std::numeric_limits<float>::max()), infinity);
  EXPECT_EQ(Rounded<T>(-std::numeric_limits<float>::denorm_min()), 0x8000U);
  EXPECT_GT(Rounded<T>(std::bit_cast<float>(0x7f800001)), infinity);
}

TEST(HalfTest, EveryNumberConvertsExactlyAndFloatsRoundToNearestEven) {
  CheckFormat<Float16>(10, 15);
  CheckFormat<BFloat16>(7, 127);
}

TEST(HalfTest, TheCompilersTypesAreTheSameElementsAsOurs) {
  using internal::ShapeOf;
  EXPECT_EQ(ShapeOf<Float16>().name, "float16");
  EXPECT_EQ(ShapeOf<BFloat16>().name, "bfloat16");
#ifdef PCOMM_INTERNAL_HAS_FLOAT16
  EXPECT_EQ(ShapeOf<_Float16>(), ShapeOf<Float16>());
#endif
#ifdef PCOMM_INTERNAL_HAS_BFLOAT16
  EXPECT_EQ(ShapeOf<__bf16>(), ShapeOf<BFloat16>());
#endif
}

template <typename T, typename Function>
void CheckPicksAsFloatsDo() {
  const float values[] = {0.0F, -0.0F,    1,         -1,  2,
                          -2,   INFINITY, -INFINITY, NAN, -NAN};
  for (const float a : values) {
    for (const float b : values) {
      EXPECT_EQ(std::bit_cast<uint16_t>(Function()(T(a), T(b))),
                Rounded<T>(Function()(a, b)))
          << a << ", " << b;
    }
  }
}

TEST(HalfTest, MinAndMaxPickAsTheyDoAmongFloats) {
  CheckPicksAsFloatsDo<Float16, Min>();
  CheckPicksAsFloatsDo<Float16, Max>();
  CheckPicksAsFloatsDo<BFloat16, Min>();
  CheckPicksAsFloatsDo<BFloat16, Max>();
}

// Half of the numbers are random. The others have the patterns that make zeros,
// infinities, NaNs and the extreme integers.
Bytes Numbers(size_t size, size_t count, bool booleans,
              std::mt19937_64& random) {
  constexpr uint64_t kTops[] = {0, 0, 0x7c00, 0x7f80, 0x7ff0, 0x7fff, 0x3c00};
  Bytes bytes(size * count);
  for (size_t at = 0; at < bytes.size(); at += size) {
    uint64_t bits = random();
    if (bits % 2 == 0) bits = kTops[random() % 7] << 48 | (bits & 1ULL << 63);
    bits = booleans ? random() % 2 : bits >> (64 - 8 * size);
    if (!booleans && random() % 8 == 0) bits ^= 1;
    std::memcpy(&bytes[at], &bits, size);
  }
  return bytes;
}

// A case has no types, so that the checks are compiled once.
struct Case {
  Reducer reducer;
  size_t size;
  size_t number_size;
  bool booleans;
  void (*expect)(const std::byte* left, const std::byte* right, std::byte* out);
  // This is null if even NaNs must have the same bits.
  bool (*is_nan)(const std::byte* number);
};

template <typename T>
bool IsNanAt(const std::byte* number) {
  if constexpr (Half<T>) {
    return std::isnan(internal::Widen(*ElementsAt<T>(number)));
  } else {
    return IsNan(*ElementsAt<T>(number));
  }
}

template <typename Element, typename Function>
void AddCase(std::vector<Case>& cases) {
  using T = Portable<Element>;
  if constexpr (ReductionOf<Function, Element>) {
    Case added = {
        ReducerOf<Element>(Function()),
        sizeof(T),
        sizeof(RealOf<T>),
        std::is_same_v<T, bool>,
        [](const std::byte* left, const std::byte* right, std::byte* out) {
          const T result =
              Function()(*ElementsAt<T>(left), *ElementsAt<T>(right));
          std::memcpy(out, &result, sizeof(T));
        },
        nullptr};
    if constexpr (Fractional<T> && kReductionOf<Function> < Reduction::kMin) {
      added.is_nan = IsNanAt<RealOf<T>>;
    }
    cases.push_back(added);
  }
}

template <typename... T>
void AddCases(std::vector<Case>& cases) {
  (AddCase<T, Sum>(cases), ...);
  (AddCase<T, Product>(cases), ...);
  (AddCase<T, Mean>(cases), ...);
  (AddCase<T, Min>(cases), ...);
  (AddCase<T, Max>(cases), ...);
  (AddCase<T, LogicalAnd>(cases), ...);
  (AddCase<T, LogicalOr>(cases), ...);
  (AddCase<T, LogicalXor>(cases), ...);
  (AddCase<T, BitwiseAnd>(cases), ...);
  (AddCase<T, BitwiseOr>(cases), ...);
  (AddCase<T, BitwiseXor>(cases), ...);
}

// The arrays start one element into their buffers and end one before the end,
// so that they are not aligned for vectors and a stray store is seen.
void CheckCase(const Case& c, size_t count, std::mt19937_64& random) {
  const size_t numbers = (count + 2) * c.size / c.number_size;
  const Bytes left = Numbers(c.number_size, numbers, c.booleans, random);
  const Bytes right = Numbers(c.number_size, numbers, c.booleans, random);
  for (const int in_place_of : {0, 1, 2}) {
    Bytes out = in_place_of == 1 ? left : right;
    Bytes expected = out;
    for (size_t at = c.size; at <= count * c.size; at += c.size) {
      c.expect(&left[at], &right[at], &expected[at]);
    }
    c.reducer(&(in_place_of == 1 ? out : left)[c.size],
              &(in_place_of == 2 ? out : right)[c.size],
              {&out[c.size], count * c.size});
    for (size_t at = 0; at < out.size(); at += c.number_size) {
      ASSERT_TRUE(std::memcmp(&out[at], &expected[at], c.number_size) == 0 ||
                  (c.is_nan != nullptr && c.is_nan(&out[at]) &&
                   c.is_nan(&expected[at])))
          << NameOf(c.reducer.name) << " of " << count << " elements of "
          << c.size << " bytes, at " << at;
    }
  }
}

TEST(KernelTest, EveryTargetCombinesAsTheFunctorsDo) {
  std::vector<Case> cases;
  AddCases<bool, std::byte, int8_t, uint8_t, int16_t, uint16_t, int32_t,
           uint32_t, int64_t, uint64_t, Float16, BFloat16, float, double,
           std::complex<float>>(cases);
#ifdef PCOMM_INTERNAL_HAS_FLOAT16
  AddCases<_Float16>(cases);
#endif
#ifdef PCOMM_INTERNAL_HAS_BFLOAT16
  AddCases<__bf16>(cases);
#endif
  AddCase<std::byte, BitwiseXor>(cases);
  cases.back().reducer = XorReducer();
  std::mt19937_64 random(1);
  for (const int64_t target : codec::SimdTargets()) {
    SCOPED_TRACE(target);
    const codec::ScopedSimdTarget scoped(target);
    for (const Case& c : cases) {
      EXPECT_EQ(c.reducer.function, nullptr);
      for (const size_t count : {0, 1, 3, 8, 17, 32, 63, 64, 65, 601}) {
        CheckCase(c, count, random);
      }
    }
  }
}

template <typename T>
void CheckWidenAndFinish(const Reducer& reducer, size_t count, float divisor) {
  const Accumulator& accumulator = *reducer.accumulator;
  ASSERT_EQ(accumulator.size, sizeof(float));
  std::vector<T> halves(count);
  std::vector<float> floats(count);
  for (uint32_t i = 0; i < count; ++i) halves[i] = FromBits<T>(i * 40503);
  accumulator.widen(BytesAt(halves.data()), BytesAt(floats.data()), count);
  constexpr uint32_t kNudges[] = {0, 1, 0xfff, 0x1000, 0x1001, 0x8000, 0x8001};
  for (size_t i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<uint32_t>(floats[i]);
    ASSERT_EQ(bits, std::bit_cast<uint32_t>(static_cast<float>(halves[i])));
    floats[i] = std::bit_cast<float>(bits + kNudges[i % 7]);
  }
  accumulator.finish(BytesAt(floats.data()), BytesAt(halves.data()), count, 3);
  for (size_t i = 0; i < count; ++i) {
    ASSERT_EQ(std::bit_cast<uint16_t>(halves[i]),
              Rounded<T>(floats[i] / divisor));
  }
}

template <typename T>
void CheckMeanInPlace(size_t count) {
  const Accumulator& accumulator = *ReducerOf<T>(Mean()).accumulator;
  ASSERT_EQ(accumulator.widen, nullptr);
  ASSERT_EQ(accumulator.size, sizeof(T));
  using Real = RealOf<T>;
  std::vector<Real> sums(std::is_same_v<T, Real> ? count : 2 * count);
  for (size_t i = 0; i < sums.size(); ++i) sums[i] = static_cast<Real>(i + 1);
  accumulator.finish(BytesAt(sums.data()), BytesAt(sums.data()), count, 3);
  for (size_t i = 0; i < sums.size(); ++i) {
    ASSERT_EQ(sums[i], static_cast<Real>(i + 1) / 3);
  }
}

TEST(KernelTest, EveryTargetWidensAndFinishesAsScalarsDo) {
  for (const int64_t target : codec::SimdTargets()) {
    SCOPED_TRACE(target);
    const codec::ScopedSimdTarget scoped(target);
    for (const size_t count : {0, 1, 15, 16, 17, 65537}) {
      CheckWidenAndFinish<Float16>(ReducerOf<Float16>(Sum()), count, 1);
      CheckWidenAndFinish<Float16>(ReducerOf<Float16>(Mean()), count, 3);
      CheckWidenAndFinish<BFloat16>(ReducerOf<BFloat16>(Product()), count, 1);
      CheckWidenAndFinish<BFloat16>(ReducerOf<BFloat16>(Mean()), count, 3);
      CheckMeanInPlace<float>(count % 100);
      CheckMeanInPlace<std::complex<double>>(count % 100);
      CheckMeanInPlace<std::complex<long double>>(count % 100);
    }
  }
}

TEST(ReducerTest, PartialResultsOfHalvesAreFloats) {
  float sum = 256;
  float one = 1;
  ReducerOf<BFloat16>(Mean()).accumulator->combine(
      nullptr, BytesAt(&sum), BytesAt(&one), {BytesAt(&sum), sizeof(sum)});
  EXPECT_EQ(sum, 257);
  EXPECT_EQ(Sum()(BFloat16(256), BFloat16(1)), 256);
  EXPECT_EQ(ReducerOf<BFloat16>(Max()).accumulator, nullptr);
  EXPECT_EQ(ReducerOf<float>(Sum()).accumulator, nullptr);
}

int Append(int a, int b) { return 10 * a + b; }

void Interleave(std::span<const int> left, std::span<const int> right,
                std::span<int> out) {
  for (size_t i = 0; i < out.size(); ++i)
    out[i] = (i % 2 == 0 ? left : right)[i / 2];
}

std::vector<int> Combined(const Reducer& reducer) {
  int left[] = {1, 2};
  int right[] = {3, 4};
  std::vector<int> out(2);
  reducer(BytesAt(left), BytesAt(right),
          std::as_writable_bytes(std::span(out)));
  return out;
}

TEST(ReducerTest, WrappedFunctionsKeepTheOrderOfTheirOperands) {
  const auto bare = &Append;
  const InRankOrder ordered(Append);
  const OnWholeArrays whole(Interleave);
  static_assert(ReductionOf<decltype(ordered), int> &&
                !ReductionOf<decltype(ordered), NoHeader>);
  static_assert(ReductionOf<decltype(whole), int> &&
                !ReductionOf<decltype(whole), float>);
  static_assert(!ReductionOf<decltype(&Interleave), int>);
  EXPECT_TRUE(ReducerOf<int>(bare).commutes());
  EXPECT_FALSE(ReducerOf<int>(ordered).commutes());
  EXPECT_FALSE(ReducerOf<int>(whole).commutes());
  EXPECT_EQ(Combined(ReducerOf<int>(bare)), std::vector({13, 24}));
  EXPECT_EQ(Combined(ReducerOf<int>(ordered)), std::vector({13, 24}));
  EXPECT_EQ(Combined(ReducerOf<int>(whole)), std::vector({1, 3}));
}

TEST(ReducerTest, OnlyReductionsHaveNames) {
  EXPECT_EQ(NameOf(ReducerOf<float>(Mean()).name), "Mean");
  EXPECT_EQ(NameOf(Reduction::kCustom), "a function of its own");
  EXPECT_EQ(NameOf(XorReducer().name), "");
  EXPECT_EQ(NameOf(std::bit_cast<Reduction>(uint8_t{200})), "");
}

}  // namespace
}  // namespace pcomm::collective_internal
