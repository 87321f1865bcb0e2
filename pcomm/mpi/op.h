#ifndef PCOMM_MPI_OP_H_
#define PCOMM_MPI_OP_H_

#include <cstddef>
#include <optional>

#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/mpi/arithmetic.h"
#include "pcomm/mpi/data.h"
#include "pcomm/mpi/datatype.h"
#include "pcomm/mpi/object.h"

namespace pcomm::mpi_internal {

struct Op final : Object {
  using Handle = MPI_Op;
  static constexpr Kind kKind = Kind::kOp;
  static constexpr const char* kName = "operation";
  static constexpr int kError = MPI_ERR_OP;

  // At most one of the first three is set.
  std::optional<Operation> operation;
  MPI_User_function* function = nullptr;
  MPI_User_function_c* large_function = nullptr;
  bool commutes = true;
};

void PredefineOps();

// A reduction is an operation with a datatype that it is defined for. It
// combines packed elements.
class Reduction {
 public:
  // Makes none.
  Reduction() = default;

  static absl::StatusOr<Reduction> Of(Op& op, Datatype& datatype);

  const internal::ElementType& element() const { return *element_; }

  // The result may point at this object.
  collective_internal::Reducer reducer() const {
    collective_internal::Reducer reducer = reducer_;
    reducer.function = this;
    return reducer;
  }

  // Sets `inout` to the result of `in` and itself, in that order. The program's
  // function may run, so this must not have the face's lock.
  void Combine(const Data& in, const Data& inout) const;

 private:
  static void CombineByProgram(const void* reduction, const std::byte* left,
                               const std::byte* right,
                               collective_internal::ByteSpan out);

  collective_internal::Reducer reducer_;
  const internal::ElementType* element_ = &Bytes();

  // Only the program's own function needs these.
  Ref<Op> op_;
  Ref<Datatype> datatype_;
  MPI_Datatype handle_ = MPI_DATATYPE_NULL;
};

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_OP_H_
