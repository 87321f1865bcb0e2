// This file has the reduction operations of chapter 6.

#include "pcomm/mpi/op.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <utility>

#include "absl/base/optimization.h"
#include "absl/container/fixed_array.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/process.h"

namespace pcomm::mpi_internal {
namespace {

using collective_internal::ByteSpan;
using ReductionKind = collective_internal::Reduction;

// A program's function takes elements as they lie in memory. This is an array
// for `count` of them.
class UnpackedArray {
 public:
  UnpackedArray(const Datatype& datatype, MPI_Count count,
                const std::byte* packed)
      : datatype_(datatype), count_(count), memory_(CountUnits()) {
    ForEachPiece([&](internal::Cursor piece, size_t at) {
      piece.Unpack({packed + at, piece.left()});
    });
  }

  void* base() { return Displace(memory_.data(), -Lowest()); }

  void PackInto(std::byte* packed) {
    ForEachPiece([&](internal::Cursor piece, size_t at) {
      piece.Pack({packed + at, piece.left()});
    });
  }

 private:
  static constexpr MPI_Aint kAlignment = sizeof(std::max_align_t);

  // A function may copy whole structs, so the array covers their padding too.
  MPI_Aint Lowest() const {
    const MPI_Aint lowest =
        std::min(datatype_.true_lower(), datatype_.shape->lower()) +
        std::min<MPI_Aint>((count_ - 1) * datatype_.extent(), 0);
    return lowest & -kAlignment;
  }
  size_t CountUnits() const {
    const MPI_Aint end =
        std::max(datatype_.true_lower() + datatype_.shape->true_extent(),
                 datatype_.shape->upper()) +
        std::max<MPI_Aint>((count_ - 1) * datatype_.extent(), 0);
    return (end - Lowest()) / kAlignment + 1;
  }

  template <typename Function>
  void ForEachPiece(Function function) {
    const auto size = static_cast<size_t>(datatype_.size());
    if (datatype_.IsContiguous(count_))
      return function(internal::Cursor(Displace(base(), datatype_.true_lower()),
                                       count_ * size),
                      0);
    for (MPI_Count i = 0; i < count_; ++i) {
      function(internal::Cursor(Displace(base(), i * datatype_.extent()), size,
                                &datatype_.shape->layout()),
               i * size);
    }
  }

  const Datatype& datatype_;
  MPI_Count count_;
  absl::FixedArray<std::max_align_t, 16> memory_;
};

absl::Status PublishOp(MPI_User_function* function,
                       MPI_User_function_c* large_function, int commute,
                       MPI_Op& handle) {
  if (function == nullptr && large_function == nullptr)
    return Error(MPI_ERR_ARG, "the function is a null pointer");
  const auto op = Make<Op>();
  op->function = function;
  op->large_function = large_function;
  op->commutes = commute != 0;
  handle = Publish(*op);
  return absl::OkStatus();
}

}  // namespace

void PredefineOps() {
  using enum Operation;
  const std::pair<MPI_Op, Operation> operations[] = {
      {MPI_MAX, kMax},
      {MPI_MIN, kMin},
      {MPI_SUM, kSum},
      {MPI_PROD, kProduct},
      {MPI_LAND, kLogicalAnd},
      {MPI_LOR, kLogicalOr},
      {MPI_LXOR, kLogicalXor},
      {MPI_BAND, kBitwiseAnd},
      {MPI_BOR, kBitwiseOr},
      {MPI_BXOR, kBitwiseXor},
      {MPI_MAXLOC, kMaxLocation},
      {MPI_MINLOC, kMinLocation}};
  for (const auto& [handle, operation] : operations)
    Predefine(handle, new Op()).operation = operation;
  for (const MPI_Op handle : {MPI_REPLACE, MPI_NO_OP})
    Predefine(handle, new Op()).commutes = false;
}

absl::StatusOr<Reduction> Reduction::Of(Op& op, Datatype& datatype) {
  Reduction reduction;
  if (op.operation && datatype.arithmetic != nullptr) {
    reduction.reducer_ =
        datatype.arithmetic->reducers[static_cast<size_t>(*op.operation)];
    reduction.element_ = datatype.arithmetic->element;
    if (ABSL_PREDICT_TRUE(reduction.reducer_.combine != nullptr))
      return reduction;
  }
  if (op.is_predefined()) {
    return Error(MPI_ERR_OP, "that predefined operation does not reduce ",
                 datatype.is_predefined() ? datatype.name : "this datatype");
  }
  reduction.op_ = Ref(op);
  reduction.datatype_ = Ref(datatype);
  reduction.handle_ = HandleOf(datatype);
  reduction.reducer_ = {ReductionKind::kOnWholeArrays, CombineByProgram};
  if (datatype.size() > 0 &&
      std::cmp_less_equal(datatype.size(),
                          collective_internal::kLargestReducedElement)) {
    if (datatype.element == nullptr) {
      datatype.element =
          std::make_unique<const internal::ElementType>(internal::TypeShape{
              "element", static_cast<uint32_t>(datatype.size())});
    }
    reduction.element_ = datatype.element.get();
    reduction.reducer_.name =
        op.commutes ? ReductionKind::kCustom : ReductionKind::kInRankOrder;
  }
  return reduction;
}

void Reduction::CombineByProgram(const void* erased, const std::byte* left,
                                 const std::byte* right, ByteSpan out) {
  const auto& reduction = *static_cast<const Reduction*>(erased);
  const Datatype& datatype = *reduction.datatype_;
  const auto size = static_cast<size_t>(datatype.size());
  // The operands are copied, since the function may write to both and needs
  // them aligned. Batches keep the copies small, and their count within an int.
  constexpr MPI_Aint kBytesPerBatch = 64 << 10;
  const size_t batch =
      size * (kBytesPerBatch / std::max<MPI_Count>({std::abs(datatype.extent()),
                                                    datatype.size(), 1}) +
              1);
  for (size_t at = 0; at < out.size(); at += batch) {
    auto count =
        static_cast<MPI_Count>(std::min(batch, out.size() - at) / size);
    UnpackedArray in(datatype, count, left + at);
    UnpackedArray inout(datatype, count, right + at);
    MPI_Datatype handle = reduction.handle_;
    if (int small_count = static_cast<int>(count);
        reduction.op_->function != nullptr) {
      reduction.op_->function(in.base(), inout.base(), &small_count, &handle);
    } else {
      reduction.op_->large_function(in.base(), inout.base(), &count, &handle);
    }
    inout.PackInto(&out[at]);
  }
}

void Reduction::Combine(const Data& in, const Data& inout) const {
  if (inout.size > 0)
    reducer()(in.address, inout.address, {inout.address, inout.size});
}

absl::Status ReduceLocal(const void* inbuf, void* inoutbuf, MPI_Count count,
                         Datatype& datatype, Op& op) {
  PCOMM_ASSIGN_OR_RETURN(const Reduction reduction,
                         Reduction::Of(op, datatype));
  PCOMM_ASSIGN_OR_RETURN(const Data in, DataOf(inbuf, count, datatype));
  PCOMM_ASSIGN_OR_RETURN(const Data inout, DataOf(inoutbuf, count, datatype));
  if (in.size > 0 && inbuf == inoutbuf)
    return Error(MPI_ERR_BUFFER, "inbuf and inoutbuf are the same");
  PCOMM_ASSIGN_OR_RETURN(const Data left,
                         in.layout == nullptr ? in : in.PackedCopy());
  PCOMM_ASSIGN_OR_RETURN(const Data right,
                         inout.layout == nullptr ? inout : inout.PackedCopy());
  Unlocked([&] { reduction.Combine(left, right); });
  if (inout.layout != nullptr) inout.UnpackFrom(right.address);
  return absl::OkStatus();
}

absl::Status OpCreate(MPI_User_function* function, int commute, MPI_Op& op) {
  return PublishOp(function, nullptr, commute, op);
}

absl::Status OpCreateC(MPI_User_function_c* function, int commute, MPI_Op& op) {
  return PublishOp(nullptr, function, commute, op);
}

absl::Status OpCommutative(const Op& op, int& commute) {
  return Return(commute, op.commutes ? 1 : 0);
}

absl::Status OpFree(MPI_Op& handle) {
  PCOMM_ASSIGN_OR_RETURN(Op* const op, FindToFree<Op>(handle));
  Retire(*op);
  handle = MPI_OP_NULL;
  return absl::OkStatus();
}

}  // namespace pcomm::mpi_internal
