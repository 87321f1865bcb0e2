// This file says what MPI's predefined operations do to each kind of number. It
// knows no ABI.

#ifndef PCOMM_MPI_ARITHMETIC_H_
#define PCOMM_MPI_ARITHMETIC_H_

#include <array>
#include <cstddef>

#include "pcomm/datatype/element_type.h"
#include "pcomm/reduction/reducer.h"

namespace pcomm::mpi_internal {

// This has the 128 bits of IEEE 754, as Fortran's REAL*16 does.
#ifdef __x86_64__
using Quadruple = __float128;
#else
using Quadruple = long double;
#endif

enum class Operation {
  kMax,
  kMin,
  kSum,
  kProduct,
  kLogicalAnd,
  kLogicalOr,
  kLogicalXor,
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kMaxLocation,
  kMinLocation
};
inline constexpr size_t kOperations = 12;

// Describes the elements of a predefined datatype, as they lie when they are
// packed.
struct Arithmetic {
  const internal::ElementType* element;
  // The reducer of an operation that is not defined for them has no function.
  std::array<collective_internal::Reducer, kOperations> reducers;
  // This is the same on all ranks, since they make theirs in one order.
  size_t serial = 0;
};

enum class Numbers {
  kSigned,
  kUnsigned,
  kLogical,
  kByte,
  kReal,
  kBrainFloat,
  kComplex
};

// Returns null if pcomm cannot compute with numbers of that size.
const Arithmetic* ArithmeticOf(Numbers numbers, size_t size);

// Does the same for pairs of a signed or real value and its location, which is
// an int or has the value's type.
const Arithmetic* ArithmeticOfPairs(Numbers value, size_t size,
                                    bool has_int_location);

// Describes real or complex numbers whose parts are Quadruples.
const Arithmetic* ArithmeticOfQuadruples(Numbers numbers);

// Returns null if there is no such. It needs no lock once the datatypes are
// predefined.
const Arithmetic* ArithmeticWithSerial(size_t serial);

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_ARITHMETIC_H_
