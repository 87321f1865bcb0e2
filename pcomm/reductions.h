// A reduction says how the elements of different ranks are combined.
//
//   pcomm::AllReduce(world, residual, pcomm::Sum());
//   pcomm::AllReduce(world, pcomm::Located<double>{speed, cell}, pcomm::Max());
//   pcomm::AllReduce(world, period, [](int a, int b) { return Lcm(a, b); });
//   pcomm::AllReduce(world, rotation, pcomm::InRankOrder(Compose));
//
// A function of your own takes two elements and returns one. It must be
// associative and commutative, rounding aside, and must not call pcomm.
// InRankOrder and OnWholeArrays take functions that do not commute.
//
// In a collective, Sum, Product and Mean of the 16-bit numbers of float16.h
// compute with floats, and round to 16 bits once.

#ifndef PCOMM_REDUCTIONS_H_
#define PCOMM_REDUCTIONS_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include "pcomm/float16.h"  // IWYU pragma: export
#include "pcomm/reduction/combine.h"
#include "pcomm/reduction/kernels.h"
#include "pcomm/reduction/reducer.h"
#include "pcomm/reduction/scalar.h"

namespace pcomm {

// Pairs a value with where it is: a rank, an index, or any number. Of equal
// values, Min and Max both keep the one with the lowest location.
template <typename T>
struct Located {
  T value = {};
  int64_t location = 0;

  bool operator==(const Located&) const = default;
};

// Integers wrap around.
struct Sum {
  template <collective_internal::Addable T>
  constexpr T operator()(const T& a, const T& b) const {
    return collective_internal::Add(a, b);
  }
};

// Integers wrap around.
struct Product {
  template <collective_internal::Multipliable T>
  constexpr T operator()(const T& a, const T& b) const {
    return collective_internal::Multiply(a, b);
  }
};

namespace collective_internal {

template <typename T>
constexpr void RequireFractional() {
  static_assert(Fractional<T>,
                "pcomm::Mean takes only floating-point and complex numbers, "
                "since a mean of integers is no integer; use Sum and divide");
}

template <Extreme kExtreme, typename T>
constexpr Located<T> PickLocated(const Located<T>& a, const Located<T>& b) {
  if (Beats<kExtreme>(a.value, b.value)) return a;
  return Beats<kExtreme>(b.value, a.value) || b.location < a.location ? b : a;
}

}  // namespace collective_internal

// Mean takes floating-point and complex numbers. It adds, and the collective
// divides the sum by the number of ranks.
struct Mean {
  template <typename T>
  constexpr T operator()(const T& a, const T& b) const {
    collective_internal::RequireFractional<T>();
    return collective_internal::Add(a, b);
  }
};

// Min and Max take any type that has <. Among floating-point numbers a NaN wins
// in both, and -0 is less than +0, so the order of the operands does not change
// the result. For Located, all NaNs count as equal.
struct Min {
  template <collective_internal::Ordered T>
  constexpr T operator()(const T& a, const T& b) const {
    return collective_internal::Pick<collective_internal::Extreme::kMin>(a, b);
  }
  template <collective_internal::Ordered T>
  constexpr Located<T> operator()(const Located<T>& a,
                                  const Located<T>& b) const {
    return collective_internal::PickLocated<collective_internal::Extreme::kMin>(
        a, b);
  }
};

struct Max {
  template <collective_internal::Ordered T>
  constexpr T operator()(const T& a, const T& b) const {
    return collective_internal::Pick<collective_internal::Extreme::kMax>(a, b);
  }
  template <collective_internal::Ordered T>
  constexpr Located<T> operator()(const Located<T>& a,
                                  const Located<T>& b) const {
    return collective_internal::PickLocated<collective_internal::Extreme::kMax>(
        a, b);
  }
};

// The logical reductions take integers and bool. Any number but 0 is true, and
// the result is 0 or 1.
struct LogicalAnd {
  template <std::integral T>
  constexpr T operator()(const T& a, const T& b) const {
    return static_cast<T>(a != T{} && b != T{});
  }
};

struct LogicalOr {
  template <std::integral T>
  constexpr T operator()(const T& a, const T& b) const {
    return static_cast<T>(a != T{} || b != T{});
  }
};

struct LogicalXor {
  template <std::integral T>
  constexpr T operator()(const T& a, const T& b) const {
    return static_cast<T>((a != T{}) != (b != T{}));
  }
};

// The bitwise reductions take integers, bool and std::byte.
struct BitwiseAnd {
  template <collective_internal::BitField T>
  constexpr T operator()(const T& a, const T& b) const {
    return static_cast<T>(a & b);
  }
};

struct BitwiseOr {
  template <collective_internal::BitField T>
  constexpr T operator()(const T& a, const T& b) const {
    return static_cast<T>(a | b);
  }
};

struct BitwiseXor {
  template <collective_internal::BitField T>
  constexpr T operator()(const T& a, const T& b) const {
    return static_cast<T>(a ^ b);
  }
};

// Wraps a function of two elements that is associative but need not commute,
// such as a product of matrices. Its left operand stands for lower ranks than
// its right one.
template <typename Function>
class InRankOrder {
 public:
  constexpr explicit InRankOrder(Function function)
      : function_(std::move(function)) {}

  // Mean is left out, because nothing would divide its sum.
  template <typename T>
    requires(std::is_invocable_r_v<T, const Function&, const T&, const T&> &&
             !std::is_same_v<Function, Mean>)
  constexpr T operator()(const T& left, const T& right) const {
    return function_(left, right);
  }

 private:
  Function function_;
};

template <typename Function>
InRankOrder(Function) -> InRankOrder<Function>;

// Wraps an associative function that needs all of an array at once, such as a
// merge that keeps the smallest values:
//
//   void(std::span<const T> left, std::span<const T> right, std::span<T> out)
//
// It must set all of `out`, which overlaps neither input. `left` stands for
// lower ranks than `right`, so the function need not commute.
template <typename Function>
class OnWholeArrays {
 public:
  constexpr explicit OnWholeArrays(Function function)
      : function_(std::move(function)) {}

  template <typename T>
    requires std::is_invocable_v<const Function&, std::span<const T>,
                                 std::span<const T>, std::span<T>>
  constexpr void operator()(std::span<const T> left, std::span<const T> right,
                            std::span<T> out) const {
    function_(left, right, out);
  }

 private:
  Function function_;
};

template <typename Function>
OnWholeArrays(Function) -> OnWholeArrays<Function>;

namespace collective_internal {

template <>
inline constexpr Reduction kReductionOf<Sum> = Reduction::kSum;
template <>
inline constexpr Reduction kReductionOf<Product> = Reduction::kProduct;
template <>
inline constexpr Reduction kReductionOf<Mean> = Reduction::kMean;
template <>
inline constexpr Reduction kReductionOf<Min> = Reduction::kMin;
template <>
inline constexpr Reduction kReductionOf<Max> = Reduction::kMax;
template <>
inline constexpr Reduction kReductionOf<LogicalAnd> = Reduction::kLogicalAnd;
template <>
inline constexpr Reduction kReductionOf<LogicalOr> = Reduction::kLogicalOr;
template <>
inline constexpr Reduction kReductionOf<LogicalXor> = Reduction::kLogicalXor;
template <>
inline constexpr Reduction kReductionOf<BitwiseAnd> = Reduction::kBitwiseAnd;
template <>
inline constexpr Reduction kReductionOf<BitwiseOr> = Reduction::kBitwiseOr;
template <>
inline constexpr Reduction kReductionOf<BitwiseXor> = Reduction::kBitwiseXor;
template <typename Function>
inline constexpr Reduction kReductionOf<InRankOrder<Function>> =
    Reduction::kInRankOrder;
template <typename Function>
inline constexpr Reduction kReductionOf<OnWholeArrays<Function>> =
    Reduction::kOnWholeArrays;

// A compiler quotes this name when it rejects a mean of integers.
template <typename Function, typename T>
concept MeanIsOfFloatingPointNumbers =
    !std::is_same_v<Function, Mean> || Fractional<T>;

template <typename Function, typename T>
concept CombinesElements =
    std::is_invocable_r_v<T, const Function&, const T&, const T&>;

template <typename Function, typename T>
concept CombinesArrays =
    kReductionOf<Function> == Reduction::kOnWholeArrays &&
    std::is_invocable_v<const Function&, std::span<const T>, std::span<const T>,
                        std::span<T>>;

// Built-in reductions treat the compiler's 16-bit types as pcomm's. clang moves
// a __bf16 by way of float, which changes some values and needs a function that
// libgcc 12 lacks.
template <typename T>
using Portable = std::conditional_t<
    !Half<T>, T,
    std::conditional_t<NumberOf<T>() == Number::kFloat16, Float16, BFloat16>>;

// `function` must outlive the result, unless it is built in.
template <typename Element, typename Function>
Reducer ReducerOf(const Function& function) {
  using T = std::remove_cv_t<Element>;
  static_assert(sizeof(T) <= kLargestReducedElement,
                "pcomm reduces elements of up to 32 KiB");
  constexpr Reduction kName = kReductionOf<Function>;
  constexpr bool kFits = kName == Reduction::kMean ||
                         CombinesElements<Function, T> ||
                         CombinesArrays<Function, T>;
  static_assert(kFits,
                "this reduction cannot combine these elements; pass one of "
                "pcomm/reductions.h that takes their type, or a function that "
                "makes one element of two");
  if constexpr (!kFits) {
    return {};
  } else if constexpr (kName == Reduction::kOnWholeArrays) {
    return {kName, CombineWholeArrays<T, Function>, &function};
  } else if constexpr (kName >= Reduction::kCustom) {
    return {kName, CombineElements<T, Function>,
            static_cast<const void*>(&function)};
  } else if constexpr (kName != Reduction::kMean) {
    return BuiltInReducer<Portable<T>, Function, kName>();
  } else if constexpr (Fractional<T>) {
    return BuiltInReducer<Portable<T>, Sum, kName>();
  } else {
    RequireFractional<T>();
    return {};
  }
}

}  // namespace collective_internal

// Holds if Function can reduce elements of type T.
template <typename Function, typename T>
concept ReductionOf =
    collective_internal::MeanIsOfFloatingPointNumbers<
        std::remove_cvref_t<Function>, std::remove_cv_t<T>> &&
    (collective_internal::CombinesElements<Function, T> ||
     collective_internal::CombinesArrays<std::remove_cvref_t<Function>,
                                         std::remove_cv_t<T>>);

}  // namespace pcomm

#endif  // PCOMM_REDUCTIONS_H_
