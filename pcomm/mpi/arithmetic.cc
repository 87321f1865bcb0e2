#include "pcomm/mpi/arithmetic.h"

#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>

#include "pcomm/float16.h"
#include "pcomm/reductions.h"

namespace pcomm::mpi_internal {
namespace {

using collective_internal::ByteSpan;
using collective_internal::Extreme;
using collective_internal::Reducer;
using internal::ElementType;

template <typename T, typename Function>
void Define(Arithmetic& arithmetic, Operation operation) {
  Reducer& reducer = arithmetic.reducers[static_cast<size_t>(operation)];
  reducer = collective_internal::ReducerOf<T>(Function());
  // MPI does not turn a single operand into a truth value.
  if (std::is_integral_v<T>) reducer.accumulator = nullptr;
}

template <typename T>
Arithmetic Describe(Numbers numbers) {
  Arithmetic arithmetic = {&ElementType::Of<T>(), {}};
  if constexpr (std::is_integral_v<T>) {
    // These do not depend on the sign.
    using Bits = std::make_unsigned_t<T>;
    if (numbers != Numbers::kByte) {
      Define<Bits, LogicalAnd>(arithmetic, Operation::kLogicalAnd);
      Define<Bits, LogicalOr>(arithmetic, Operation::kLogicalOr);
      Define<Bits, LogicalXor>(arithmetic, Operation::kLogicalXor);
    }
    if (numbers == Numbers::kLogical) return arithmetic;
    Define<Bits, BitwiseAnd>(arithmetic, Operation::kBitwiseAnd);
    Define<Bits, BitwiseOr>(arithmetic, Operation::kBitwiseOr);
    Define<Bits, BitwiseXor>(arithmetic, Operation::kBitwiseXor);
    if (numbers == Numbers::kByte) return arithmetic;
    Define<Bits, Sum>(arithmetic, Operation::kSum);
    Define<Bits, Product>(arithmetic, Operation::kProduct);
  } else {
    Define<T, Sum>(arithmetic, Operation::kSum);
    Define<T, Product>(arithmetic, Operation::kProduct);
  }
  if constexpr (std::is_same_v<T, collective_internal::RealOf<T>>) {
    Define<T, Max>(arithmetic, Operation::kMax);
    Define<T, Min>(arithmetic, Operation::kMin);
  }
  return arithmetic;
}

// Packed pairs have no padding, and so are not aligned.
template <typename Value, typename Location, Extreme kExtreme>
void CombinePairs(const void* /*function*/, const std::byte* left,
                  const std::byte* right, ByteSpan out) {
  constexpr size_t kSize = sizeof(Value) + sizeof(Location);
  const auto read = [](const std::byte* bytes) {
    std::pair<Value, Location> pair;
    std::memcpy(&pair.first, bytes, sizeof(Value));
    std::memcpy(&pair.second, bytes + sizeof(Value), sizeof(Location));
    return pair;
  };
  for (size_t at = 0; at < out.size(); at += kSize) {
    const auto [a, a_location] = read(left + at);
    const auto [b, b_location] = read(right + at);
    const bool right_wins = a == b ? b_location < a_location
                                   : collective_internal::Beats<kExtreme>(b, a);
    std::memmove(&out[at], (right_wins ? right : left) + at, kSize);
  }
}

template <typename Value, typename Location>
Arithmetic DescribePairs() {
  using collective_internal::Reduction;
  const std::string name =
      ElementType::Of<Value>().name() + " and its location";
  Arithmetic arithmetic = {
      new ElementType({name, sizeof(Value) + sizeof(Location)}), {}};
  arithmetic.reducers[static_cast<size_t>(Operation::kMaxLocation)] = {
      Reduction::kMax, CombinePairs<Value, Location, Extreme::kMax>};
  arithmetic.reducers[static_cast<size_t>(Operation::kMinLocation)] = {
      Reduction::kMin, CombinePairs<Value, Location, Extreme::kMin>};
  return arithmetic;
}

// The core's reducers take only the types of standard C++.
template <typename T, typename Function>
void CombineQuadruples(const void* /*function*/, const std::byte* left,
                       const std::byte* right, ByteSpan out) {
  for (size_t at = 0; at < out.size(); at += sizeof(T)) {
    T a;
    T b;
    std::memcpy(&a, left + at, sizeof a);
    std::memcpy(&b, right + at, sizeof b);
    const T result = Function()(a, b);
    std::memcpy(&out[at], &result, sizeof result);
  }
}

// As for the other reals, a NaN wins.
template <typename Compare>
struct ExtremeQuadruple {
  Quadruple operator()(Quadruple a, Quadruple b) const {
    return __builtin_isnan(b) || Compare()(b, a) ? b : a;
  }
};

template <typename T>
Arithmetic DescribeQuadruples(const char* name) {
  using collective_internal::Reduction;
  Arithmetic arithmetic = {new ElementType({name, sizeof(T)}), {}};
  const auto reducer = [&](Operation operation) -> Reducer& {
    return arithmetic.reducers[static_cast<size_t>(operation)];
  };
  reducer(Operation::kSum) = {Reduction::kSum,
                              CombineQuadruples<T, std::plus<>>};
  reducer(Operation::kProduct) = {Reduction::kProduct,
                                  CombineQuadruples<T, std::multiplies<>>};
  if constexpr (std::is_same_v<T, Quadruple>) {
    reducer(Operation::kMax) = {
        Reduction::kMax,
        CombineQuadruples<T, ExtremeQuadruple<std::greater<>>>};
    reducer(Operation::kMin) = {
        Reduction::kMin, CombineQuadruples<T, ExtremeQuadruple<std::less<>>>};
  }
  return arithmetic;
}

std::deque<Arithmetic>& AllArithmetics() {
  static auto* const all = new std::deque<Arithmetic>();
  return *all;
}

const Arithmetic* Register(Arithmetic arithmetic) {
  arithmetic.serial = AllArithmetics().size();
  return &AllArithmetics().emplace_back(arithmetic);
}

// Calls `describe` with a value of the first type that has this size.
template <typename T, typename... Others, typename Function>
const Arithmetic* OfSize(size_t size, Function describe) {
  if (sizeof(T) == size) return Register(describe(T()));
  if constexpr (sizeof...(Others) > 0) return OfSize<Others...>(size, describe);
  return nullptr;
}

}  // namespace

const Arithmetic* ArithmeticOf(Numbers numbers, size_t size) {
  const auto describe = [numbers]<typename T>(T /*value*/) {
    return Describe<T>(numbers);
  };
  switch (numbers) {
    case Numbers::kSigned:
      return OfSize<int8_t, int16_t, int32_t, int64_t>(size, describe);
    case Numbers::kReal:
      return OfSize<Float16, float, double, long double>(size, describe);
    case Numbers::kBrainFloat:
      return OfSize<BFloat16>(size, describe);
    case Numbers::kComplex:
      return OfSize<std::complex<float>, std::complex<double>,
                    std::complex<long double>>(size, describe);
    default:
      return OfSize<uint8_t, uint16_t, uint32_t, uint64_t>(size, describe);
  }
}

const Arithmetic* ArithmeticOfQuadruples(Numbers numbers) {
  return Register(
      numbers == Numbers::kReal
          ? DescribeQuadruples<Quadruple>("REAL*16")
          : DescribeQuadruples<std::complex<Quadruple>>("COMPLEX*32"));
}

const Arithmetic* ArithmeticOfPairs(Numbers value, size_t size,
                                    bool has_int_location) {
  if (!has_int_location)
    return OfSize<float, double>(
        size, []<typename T>(T /*value*/) { return DescribePairs<T, T>(); });
  const auto describe = []<typename T>(T /*value*/) {
    return DescribePairs<T, int>();
  };
  return value == Numbers::kReal
             ? OfSize<float, double, long double>(size, describe)
             : OfSize<int16_t, int32_t, int64_t>(size, describe);
}

const Arithmetic* ArithmeticWithSerial(size_t serial) {
  return serial < AllArithmetics().size() ? &AllArithmetics()[serial] : nullptr;
}

}  // namespace pcomm::mpi_internal
