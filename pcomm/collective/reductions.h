// How the elements of different ranks are combined.
//
//   pcomm::AllReduce(world, residual, pcomm::Sum());
//   pcomm::AllReduce(world, pcomm::Located<double>{speed, cell}, pcomm::Max());
//   pcomm::AllReduce(world, flags, [](int a, int b) { return a | b; });
//
// A function of your own takes two elements and returns one. It must be
// associative and commutative, rounding aside, and must not call pcomm.

#ifndef PCOMM_COLLECTIVE_REDUCTIONS_H_
#define PCOMM_COLLECTIVE_REDUCTIONS_H_

#include <cstdint>
#include <type_traits>

namespace pcomm {

template <typename Function, typename T>
concept ReductionOf =
    std::is_invocable_r_v<T, const Function&, const T&, const T&>;

// A value and where it is: a rank, an index, or any number. Of equal values,
// Min and Max both keep the one with the lowest location.
template <typename T>
struct Located {
  T value = {};
  int64_t location = 0;

  bool operator==(const Located&) const = default;
};

// Integers wrap around.
struct Sum {
  template <typename T>
  constexpr T operator()(const T& a, const T& b) const {
    if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
      using Unsigned = std::make_unsigned_t<T>;
      return static_cast<T>(static_cast<Unsigned>(a) +
                            static_cast<Unsigned>(b));
    } else {
      return static_cast<T>(a + b);
    }
  }
};

// Min and Max compare with <, so a NaN may or may not be the result.
struct Min {
  template <typename T>
  constexpr T operator()(const T& a, const T& b) const {
    return b < a ? b : a;
  }
  template <typename T>
  constexpr Located<T> operator()(const Located<T>& a,
                                  const Located<T>& b) const {
    if (a.value < b.value) return a;
    return b.value < a.value || b.location < a.location ? b : a;
  }
};

struct Max {
  template <typename T>
  constexpr T operator()(const T& a, const T& b) const {
    return a < b ? b : a;
  }
  template <typename T>
  constexpr Located<T> operator()(const Located<T>& a,
                                  const Located<T>& b) const {
    if (b.value < a.value) return a;
    return a.value < b.value || b.location < a.location ? b : a;
  }
};

}  // namespace pcomm

#endif  // PCOMM_COLLECTIVE_REDUCTIONS_H_
