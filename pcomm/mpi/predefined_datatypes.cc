// This file makes the predefined datatypes, and has the functions that choose
// among them.

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/datatype.h"

namespace pcomm::mpi_internal {
namespace {

// Describes a basic datatype.
struct Basic {
  MPI_Datatype handle;
  const char* name;
  int size;
  std::optional<Numbers> numbers;  // Without these, it has no operation.
  int external_size = size;
};

Datatype& Install(MPI_Datatype handle, const char* name, Shape shape,
                  std::vector<Datatype::Part> signature = {}) {
  Datatype& datatype =
      Predefine(handle, new Datatype(std::move(shape), std::move(signature)));
  datatype.name = name;
  datatype.is_committed = true;
  return datatype;
}

void InstallBasic(const Basic& basic, bool is_long_double = false) {
  const int parts = basic.numbers == Numbers::kComplex ? 2 : 1;
  Datatype& datatype =
      Install(basic.handle, basic.name, Shape(basic.size, basic.size / parts));
  datatype.elements = 1;
  datatype.external_size = basic.external_size;
  datatype.external_form = {is_long_double ? ExternalForm::kLongDouble
                            : basic.numbers == Numbers::kSigned
                                ? ExternalForm::kSigned
                                : ExternalForm::kUnsigned,
                            parts};
  if (!basic.numbers) return;
  // Fortran's reals of 16 bytes are not C's long double.
  const bool has_quadruples = !is_long_double && basic.size / parts == 16 &&
                              (parts == 2 || basic.numbers == Numbers::kReal);
  datatype.arithmetic = has_quadruples
                            ? ArithmeticOfQuadruples(*basic.numbers)
                            : ArithmeticOf(*basic.numbers, basic.size);
}

struct Pair {
  MPI_Datatype handle;
  const char* name;
  MPI_Datatype value;
  MPI_Datatype location;
  Numbers numbers;
};

#define PCOMM_NAMED(handle) handle, #handle

std::array<Pair, 9> Pairs() {
  using enum Numbers;
  return {{
      {PCOMM_NAMED(MPI_FLOAT_INT), MPI_FLOAT, MPI_INT, kReal},
      {PCOMM_NAMED(MPI_DOUBLE_INT), MPI_DOUBLE, MPI_INT, kReal},
      {PCOMM_NAMED(MPI_LONG_DOUBLE_INT), MPI_LONG_DOUBLE, MPI_INT, kReal},
      {PCOMM_NAMED(MPI_SHORT_INT), MPI_SHORT, MPI_INT, kSigned},
      {PCOMM_NAMED(MPI_2INT), MPI_INT, MPI_INT, kSigned},
      {PCOMM_NAMED(MPI_LONG_INT), MPI_LONG, MPI_INT, kSigned},
      {PCOMM_NAMED(MPI_2INTEGER), MPI_INTEGER, MPI_INTEGER, kSigned},
      {PCOMM_NAMED(MPI_2REAL), MPI_REAL, MPI_REAL, kReal},
      {PCOMM_NAMED(MPI_2DOUBLE_PRECISION), MPI_DOUBLE_PRECISION,
       MPI_DOUBLE_PRECISION, kReal},
  }};
}

void InstallPair(const Pair& pair) {
  Datatype& value = *Find<Datatype>(pair.value);
  Datatype& location = *Find<Datatype>(pair.location);
  Shape shape = *value.shape;
  shape.Append(*location.shape, 1, std::max(value.size(), location.size()));
  shape.Pad();
  Install(pair.handle, pair.name, shape, {{1, Ref(value)}, {1, Ref(location)}})
      .arithmetic = ArithmeticOfPairs(
      pair.numbers, value.size(),
      pair.location == MPI_INT || pair.location == MPI_INTEGER);
}

// Returns the one datatype that Fortran's kind with these arguments has.
absl::Status ChooseKind(int combiner, const std::vector<int>& arguments,
                        MPI_Datatype like, MPI_Datatype& newtype) {
  if (like == MPI_DATATYPE_NULL)
    return Error(MPI_ERR_ARG, "no number has that precision and range");
  static auto* const kinds =
      new std::map<std::pair<int, std::vector<int>>, Ref<Datatype>>();
  Ref<Datatype>& kind = (*kinds)[{combiner, arguments}];
  if (kind.get() == nullptr) {
    Datatype& basic = *Find<Datatype>(like);
    kind = Make<Datatype>(*basic.shape,
                          std::vector<Datatype::Part>{{1, Ref(basic)}});
    kind->recipe = {combiner, arguments};
    kind->is_committed = true;
    kind->MakePredefined();
  }
  newtype = HandleOf(*kind);
  return absl::OkStatus();
}

MPI_Datatype WithPrecision(int digits, int range, MPI_Datatype single,
                           MPI_Datatype twice) {
  if (digits == MPI_UNDEFINED && range == MPI_UNDEFINED)
    return MPI_DATATYPE_NULL;
  if (digits <= 6 && range <= 37) return single;
  return digits <= 15 && range <= 307 ? twice : MPI_DATATYPE_NULL;
}

}  // namespace

void PredefineDatatypes() {
  using enum Numbers;
  const Basic basics[] = {
      {PCOMM_NAMED(MPI_CHAR), 1, std::is_signed_v<char> ? kSigned : kUnsigned},
      {PCOMM_NAMED(MPI_SIGNED_CHAR), 1, kSigned},
      {PCOMM_NAMED(MPI_UNSIGNED_CHAR), 1, kUnsigned},
      {PCOMM_NAMED(MPI_WCHAR), sizeof(wchar_t), std::nullopt, 2},
      {PCOMM_NAMED(MPI_SHORT), 2, kSigned},
      {PCOMM_NAMED(MPI_UNSIGNED_SHORT), 2, kUnsigned},
      {PCOMM_NAMED(MPI_INT), 4, kSigned},
      {PCOMM_NAMED(MPI_UNSIGNED), 4, kUnsigned},
      {PCOMM_NAMED(MPI_LONG), 8, kSigned, 4},
      {PCOMM_NAMED(MPI_UNSIGNED_LONG), 8, kUnsigned, 4},
      {PCOMM_NAMED(MPI_LONG_LONG_INT), 8, kSigned},
      {PCOMM_NAMED(MPI_UNSIGNED_LONG_LONG), 8, kUnsigned},
      {PCOMM_NAMED(MPI_INT8_T), 1, kSigned},
      {PCOMM_NAMED(MPI_INT16_T), 2, kSigned},
      {PCOMM_NAMED(MPI_INT32_T), 4, kSigned},
      {PCOMM_NAMED(MPI_INT64_T), 8, kSigned},
      {PCOMM_NAMED(MPI_UINT8_T), 1, kUnsigned},
      {PCOMM_NAMED(MPI_UINT16_T), 2, kUnsigned},
      {PCOMM_NAMED(MPI_UINT32_T), 4, kUnsigned},
      {PCOMM_NAMED(MPI_UINT64_T), 8, kUnsigned},
      {PCOMM_NAMED(MPI_AINT), 8, kSigned},
      {PCOMM_NAMED(MPI_COUNT), 8, kSigned},
      {PCOMM_NAMED(MPI_OFFSET), 8, kSigned},
      {PCOMM_NAMED(MPI_FLOAT), 4, kReal},
      {PCOMM_NAMED(MPI_DOUBLE), 8, kReal},
      {PCOMM_NAMED(MPI_C_BOOL), 1, kLogical},
      {PCOMM_NAMED(MPI_CXX_BOOL), 1, kLogical},
      {PCOMM_NAMED(MPI_C_COMPLEX), 8, kComplex},
      {PCOMM_NAMED(MPI_C_DOUBLE_COMPLEX), 16, kComplex},
      {PCOMM_NAMED(MPI_CXX_FLOAT_COMPLEX), 8, kComplex},
      {PCOMM_NAMED(MPI_CXX_DOUBLE_COMPLEX), 16, kComplex},
      {PCOMM_NAMED(MPI_BYTE), 1, kByte},
      {PCOMM_NAMED(MPI_PACKED), 1, std::nullopt},
      {PCOMM_NAMED(MPI_CHARACTER), 1, kUnsigned},
      {PCOMM_NAMED(MPI_LOGICAL), 4, kLogical},
      {PCOMM_NAMED(MPI_LOGICAL1), 1, kLogical},
      {PCOMM_NAMED(MPI_LOGICAL2), 2, kLogical},
      {PCOMM_NAMED(MPI_LOGICAL4), 4, kLogical},
      {PCOMM_NAMED(MPI_LOGICAL8), 8, kLogical},
      {PCOMM_NAMED(MPI_LOGICAL16), 16, kLogical},
      {PCOMM_NAMED(MPI_INTEGER), 4, kSigned},
      {PCOMM_NAMED(MPI_INTEGER1), 1, kSigned},
      {PCOMM_NAMED(MPI_INTEGER2), 2, kSigned},
      {PCOMM_NAMED(MPI_INTEGER4), 4, kSigned},
      {PCOMM_NAMED(MPI_INTEGER8), 8, kSigned},
      {PCOMM_NAMED(MPI_INTEGER16), 16, kSigned},
      {PCOMM_NAMED(MPI_REAL), 4, kReal},
      {PCOMM_NAMED(MPI_DOUBLE_PRECISION), 8, kReal},
      {PCOMM_NAMED(MPI_REAL2), 2, kReal},
      {PCOMM_NAMED(MPI_REAL4), 4, kReal},
      {PCOMM_NAMED(MPI_REAL8), 8, kReal},
      {PCOMM_NAMED(MPI_REAL16), 16, kReal},
      {PCOMM_NAMED(MPI_COMPLEX), 8, kComplex},
      {PCOMM_NAMED(MPI_DOUBLE_COMPLEX), 16, kComplex},
      {PCOMM_NAMED(MPI_COMPLEX4), 4, kComplex},
      {PCOMM_NAMED(MPI_COMPLEX8), 8, kComplex},
      {PCOMM_NAMED(MPI_COMPLEX16), 16, kComplex},
      {PCOMM_NAMED(MPI_COMPLEX32), 32, kComplex},
  };
  for (const Basic& basic : basics) InstallBasic(basic);
  InstallBasic({PCOMM_NAMED(MPI_LONG_DOUBLE), 16, kReal},
               /*is_long_double=*/true);
  InstallBasic({PCOMM_NAMED(MPI_C_LONG_DOUBLE_COMPLEX), 32, kComplex},
               /*is_long_double=*/true);
  InstallBasic({PCOMM_NAMED(MPI_CXX_LONG_DOUBLE_COMPLEX), 32, kComplex},
               /*is_long_double=*/true);
  for (const Pair& pair : Pairs()) InstallPair(pair);
#ifdef MPIX_C_FLOAT16
  InstallBasic({PCOMM_NAMED(MPIX_C_FLOAT16), 2, kReal});
  InstallBasic({PCOMM_NAMED(MPIX_BFLOAT16), 2, kBrainFloat});
#endif
#ifdef MPI_LB
  Shape lower;
  Shape upper;
  lower.MarkLower(0);
  upper.MarkUpper(0);
  Install(PCOMM_NAMED(MPI_LB), lower);
  Install(PCOMM_NAMED(MPI_UB), upper);
#endif
}

#undef PCOMM_NAMED

absl::Status TypeGetValueIndex(Datatype& value_type, Datatype& index_type,
                               MPI_Datatype& pair_type) {
  pair_type = MPI_DATATYPE_NULL;
  for (const Pair& pair : Pairs()) {
    if (pair.value == HandleOf(value_type) &&
        pair.location == HandleOf(index_type))
      pair_type = pair.handle;
  }
  return absl::OkStatus();
}

absl::Status TypeMatchSize(int typeclass, int size, MPI_Datatype& datatype) {
  const std::pair<int, std::vector<MPI_Datatype>> classes[] = {
      {MPI_TYPECLASS_INTEGER,
       {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16}},
      {MPI_TYPECLASS_REAL, {MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16}},
      {MPI_TYPECLASS_COMPLEX,
       {MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32}},
  };
  for (const auto& [each, handles] : classes) {
    for (const MPI_Datatype handle : handles) {
      if (each != typeclass || Find<Datatype>(handle)->size() != size) continue;
      datatype = handle;
      return absl::OkStatus();
    }
  }
  return Error(MPI_ERR_ARG, "there is no datatype of class ", typeclass,
               " with ", size, " bytes");
}

absl::Status TypeCreateF90Integer(int r, MPI_Datatype& newtype) {
  const MPI_Datatype like = r <= 2    ? MPI_INTEGER1
                            : r <= 4  ? MPI_INTEGER2
                            : r <= 9  ? MPI_INTEGER4
                            : r <= 18 ? MPI_INTEGER8
                                      : MPI_DATATYPE_NULL;
  return ChooseKind(MPI_COMBINER_F90_INTEGER, {r}, like, newtype);
}

absl::Status TypeCreateF90Real(int p, int r, MPI_Datatype& newtype) {
  return ChooseKind(MPI_COMBINER_F90_REAL, {p, r},
                    WithPrecision(p, r, MPI_REAL4, MPI_REAL8), newtype);
}

absl::Status TypeCreateF90Complex(int p, int r, MPI_Datatype& newtype) {
  return ChooseKind(MPI_COMBINER_F90_COMPLEX, {p, r},
                    WithPrecision(p, r, MPI_COMPLEX8, MPI_COMPLEX16), newtype);
}

}  // namespace pcomm::mpi_internal
