// This file has the communication calls of chapter 12. Each takes the place for
// a request, which is null but for the MPI_R forms.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/condition.h"
#include "pcomm/core/wait_set.h"
#include "pcomm/mpi/arithmetic.h"
#include "pcomm/mpi/data.h"
#include "pcomm/mpi/datatype.h"
#include "pcomm/mpi/one_sided/win.h"
#include "pcomm/mpi/op.h"
#include "pcomm/mpi/request.h"

namespace pcomm::mpi_internal {
namespace {

using collective_internal::Reducer;
using window_internal::Access;
using window_internal::Action;

class StartedAccess final : public Request {
 public:
  StartedAccess(Win& win,
                std::shared_ptr<const window_internal::Completion> completion)
      : Request({}),
        win_(win),
        completion_(std::move(completion)),
        condition_(NewCondition(win.window->group(), [this](auto /*is_ready*/) {
          return completion_->has_ended();
        })) {}

  internal::WaitTarget wait_target() override {
    return WaitTargetOf(condition_.get());
  }

  absl::Status Cancel() override {
    return Error(MPI_ERR_REQUEST, "a one-sided access cannot be cancelled");
  }

  // The request has no communicator, and its error is the window's.
  void Query() override {
    if (!outcome_.error.ok()) Blame(win_.get());
  }

 private:
  bool Advance(const Deadline& deadline) override {
    const internal::WaitTarget target = wait_target();
    const absl::StatusOr<bool> has_ended =
        AwaitAny(*ThisProcess().job, {&target, 1}, deadline);
    if (!has_ended.value_or(true)) return false;
    // A wait that gives up must leave the program's buffer alone from then on.
    if (!has_ended.ok()) win_->window->Break(has_ended.status());
    outcome_.error = FromWindow(completion_->status());
    return true;
  }

  Ref<Win> win_;
  std::shared_ptr<const window_internal::Completion> completion_;
  internal::Handle<internal::ConditionState> condition_;
};

// Holds the arguments that name the target's side of an access.
struct TargetArguments {
  int rank;
  MPI_Aint disp;
  MPI_Count count;
  MPI_Datatype datatype;
};

// Its `address` counts from the window object, since the target's memory has no
// address here.
[[gnu::always_inline]] inline absl::StatusOr<Data> TargetDataOf(
    const Win& win, const TargetArguments& target) {
  PCOMM_RETURN_IF_ERROR(win.CheckRank(target.rank));
  return DataOf(&win, target.count, target.datatype);
}

window_internal::Piece FrontPieceOf(Data&& data, size_t size) {
  return {data.address, size, data.layout, std::move(data.owner)};
}

absl::Status CheckRoomFor(size_t size, size_t room, const char* source,
                          const char* sink) {
  if (ABSL_PREDICT_TRUE(size <= room)) return absl::OkStatus();
  return Error(MPI_ERR_TRUNCATE, "the ", source, " has ", size,
               " bytes, but the ", sink, " only ", room);
}

[[gnu::noinline]] absl::Status StartAccess(Win& win, const Access& access,
                                           MPI_Request& request) {
  const auto completion =
      Unlocked([&] { return win.window->Start(access, DefaultWait()); });
  PCOMM_RETURN_IF_ERROR(FromWindow(completion.status()));
  request = *completion == nullptr
                ? Publish(*EndedRequest())
                : Publish<Request>(*new StartedAccess(win, *completion));
  return absl::OkStatus();
}

// Aims an access at the first `size` bytes of the target's data, and issues it.
[[gnu::always_inline]] inline absl::Status IssueAccess(
    Win& win, const TargetArguments& target, const Data& data, size_t size,
    Access& access, MPI_Request* request) {
  if (target.rank != MPI_PROC_NULL)
    PCOMM_RETURN_IF_ERROR(AdmitAccess(win, target.rank));
  if (target.rank == MPI_PROC_NULL || size == 0) {
    if (request != nullptr) *request = Publish(*EndedRequest());
    return absl::OkStatus();
  }
  const auto shift = static_cast<int64_t>(
      std::bit_cast<uintptr_t>(data.address) - std::bit_cast<uintptr_t>(&win));
  int64_t offset = 0;
  if (__builtin_mul_overflow(target.disp, win.window->PartOf(target.rank).unit,
                             &offset) ||
      __builtin_add_overflow(offset, shift, &offset)) {
    return Error(MPI_ERR_RMA_RANGE, "target_disp is ", target.disp,
                 ", which is beyond any memory");
  }
  access.target = target.rank;
  access.place = {offset, size, data.layout};
  if (request != nullptr) return StartAccess(win, access, *request);
  return OnWindow([&] { return win.window->Issue(access, DefaultWait()); });
}

[[gnu::noinline]] absl::Status IssueCopy(Action action, const void* origin_addr,
                                         MPI_Count origin_count,
                                         MPI_Datatype origin_datatype,
                                         const TargetArguments& target,
                                         Win& win, MPI_Request* request) {
  PCOMM_ASSIGN_OR_RETURN(const Data data, TargetDataOf(win, target));
  PCOMM_ASSIGN_OR_RETURN(Data origin,
                         DataOf(origin_addr, origin_count, origin_datatype));
  const bool puts = action == Action::kPut;
  const size_t size = puts ? origin.size : data.size;
  PCOMM_RETURN_IF_ERROR(
      puts ? CheckRoomFor(size, data.size, "origin", "target")
           : CheckRoomFor(size, origin.size, "target", "origin"));
  Access access = {.action = action};
  (puts ? access.operand : access.result) =
      FrontPieceOf(std::move(origin), size);
  return IssueAccess(win, target, data, size, access, request);
}

// Sets the action and the combiner for an operation on data that is not empty.
absl::Status ChooseAction(Op& op, MPI_Datatype origin_handle,
                          MPI_Datatype target_handle, Access& access) {
  if (!op.operation) return absl::OkStatus();
  const Datatype& target = *Find<Datatype>(target_handle);
  const Arithmetic* const arithmetic = target.arithmetic;
  const auto operation = static_cast<size_t>(*op.operation);
  if (arithmetic == nullptr ||
      arithmetic->reducers[operation].combine == nullptr) {
    return Error(MPI_ERR_OP, "that predefined operation does not combine ",
                 target.is_predefined() ? target.name : "this datatype");
  }
  const Arithmetic* const origin = Find<Datatype>(origin_handle)->arithmetic;
  if (origin == nullptr || origin->element != arithmetic->element) {
    return Error(MPI_ERR_TYPE,
                 "the origin's and the target's datatypes are not made of the "
                 "same predefined one");
  }
  access.action = Action::kCombine;
  access.combiner =
      static_cast<uint32_t>(arithmetic->serial * kOperations + operation);
  return absl::OkStatus();
}

// `result` is null for an access that does not fetch.
[[gnu::noinline]] absl::Status IssueAtomic(
    const void* origin_addr, MPI_Count origin_count,
    MPI_Datatype origin_datatype, Data* result, const TargetArguments& target,
    Op& op, Win& win, MPI_Request* request) {
  PCOMM_ASSIGN_OR_RETURN(const Data data, TargetDataOf(win, target));
  if (!op.is_predefined())
    return Error(MPI_ERR_OP, "a window takes only predefined operations");
  Access access = {.action = Action::kKeep};
  size_t size = data.size;
  if (HandleOf(op) != MPI_NO_OP) {
    PCOMM_ASSIGN_OR_RETURN(Data origin,
                           DataOf(origin_addr, origin_count, origin_datatype));
    size = origin.size;
    PCOMM_RETURN_IF_ERROR(CheckRoomFor(size, data.size, "origin", "target"));
    access.action = Action::kReplace;
    if (size > 0) {
      PCOMM_RETURN_IF_ERROR(
          ChooseAction(op, origin_datatype, target.datatype, access));
    }
    // The standard forbids one buffer for both, but programs pass it.
    if (result != nullptr && result->address == origin.address) {
      PCOMM_ASSIGN_OR_RETURN(origin, origin.PackedCopy());
    }
    access.operand = FrontPieceOf(std::move(origin), size);
  } else if (result == nullptr) {
    size = 0;
  }
  if (result != nullptr) {
    PCOMM_RETURN_IF_ERROR(CheckRoomFor(size, result->size, "target", "result"));
    access.result = FrontPieceOf(std::move(*result), size);
  }
  return IssueAccess(win, target, data, size, access, request);
}

// The commonest accesses take a short cut, which knows no errors: they are
// brief, have one predefined datatype at both ends, and reach memory that this
// rank has mapped.

struct DirectRow {
  std::byte* address = nullptr;  // It is null for any other access.
  size_t size = 0;
  const Datatype* datatype = nullptr;
};

bool IsPlainBuffer(const void* buffer) {
  return buffer != nullptr && buffer != MPI_IN_PLACE;
}

[[gnu::always_inline]] inline DirectRow DirectRowOf(
    const Win& win, const void* origin_addr, MPI_Count origin_count,
    MPI_Datatype origin_datatype, const TargetArguments& target) {
  // A longer copy would keep other threads from the face's lock.
  constexpr MPI_Count kMostElements = 4096;
  if (origin_datatype != target.datatype || origin_count != target.count ||
      origin_count <= 0 || origin_count > kMostElements ||
      !IsPlainBuffer(origin_addr) || !win.HasRank(target.rank) ||
      !win.epochs.IsOpenTo(target.rank)) {
    return {};
  }
  const Datatype* const datatype = Find<Datatype>(origin_datatype);
  uint64_t offset = 0;
  if (datatype == nullptr || !datatype->is_predefined() ||
      !datatype->IsContiguous(origin_count) ||
      __builtin_mul_overflow(target.disp, win.window->PartOf(target.rank).unit,
                             &offset)) {
    return {};
  }
  const auto size = static_cast<size_t>(origin_count * datatype->size());
  return {win.window->RowAt(target.rank, offset, size), size, datatype};
}

// Returns null unless the operation can combine the origin with the row in
// place.
[[gnu::always_inline]] inline const Reducer* DirectReducerOf(
    const DirectRow& row, const void* origin_addr, const Op& op) {
  if (row.address == nullptr || !op.operation ||
      row.datatype->arithmetic == nullptr ||
      !window_internal::IsAlignedFor(row.datatype->size(), row.address) ||
      !window_internal::IsAlignedFor(row.datatype->size(), origin_addr)) {
    return nullptr;
  }
  const Reducer& reducer =
      row.datatype->arithmetic->reducers[static_cast<size_t>(*op.operation)];
  return reducer.combine == nullptr ? nullptr : &reducer;
}

// `result_addr` may be null.
[[gnu::always_inline]] inline absl::Status CombineDirectly(
    Win& win, int target, const DirectRow& row, const Reducer& reducer,
    const void* origin_addr, void* result_addr) {
  return OnWindow([&] {
    return win.window->Atomically(target, DefaultWait(), [&] {
      if (result_addr != nullptr)
        internal::MoveBytes(Displace(result_addr, 0), row.address, row.size);
      reducer(Displace(origin_addr, 0), row.address, {row.address, row.size});
    });
  });
}

absl::Status CheckOneElement(const Datatype& datatype) {
  return datatype.is_predefined()
             ? absl::OkStatus()
             : Error(MPI_ERR_TYPE, "the datatype must be a predefined one");
}

}  // namespace

std::optional<window_internal::Combiner> CombinerOfCode(uint32_t code) {
  const Arithmetic* const arithmetic = ArithmeticWithSerial(code / kOperations);
  if (arithmetic == nullptr) return std::nullopt;
  const Reducer& reducer = arithmetic->reducers[code % kOperations];
  if (reducer.combine == nullptr) return std::nullopt;
  return window_internal::Combiner{&reducer, arithmetic->element->size()};
}

absl::Status Put(const void* origin_addr, MPI_Count origin_count,
                 MPI_Datatype origin_datatype, int target_rank,
                 MPI_Aint target_disp, MPI_Count target_count,
                 MPI_Datatype target_datatype, Win& win,
                 MPI_Request* request = nullptr) {
  const TargetArguments target = {target_rank, target_disp, target_count,
                                  target_datatype};
  const DirectRow row =
      DirectRowOf(win, origin_addr, origin_count, origin_datatype, target);
  if (row.address == nullptr || request != nullptr) {
    return IssueCopy(Action::kPut, origin_addr, origin_count, origin_datatype,
                     target, win, request);
  }
  internal::MoveBytes(row.address, Displace(origin_addr, 0), row.size);
  return absl::OkStatus();
}

absl::Status Get(void* origin_addr, MPI_Count origin_count,
                 MPI_Datatype origin_datatype, int target_rank,
                 MPI_Aint target_disp, MPI_Count target_count,
                 MPI_Datatype target_datatype, Win& win,
                 MPI_Request* request = nullptr) {
  const TargetArguments target = {target_rank, target_disp, target_count,
                                  target_datatype};
  const DirectRow row =
      DirectRowOf(win, origin_addr, origin_count, origin_datatype, target);
  if (row.address == nullptr || request != nullptr) {
    return IssueCopy(Action::kGet, origin_addr, origin_count, origin_datatype,
                     target, win, request);
  }
  internal::MoveBytes(Displace(origin_addr, 0), row.address, row.size);
  return absl::OkStatus();
}

absl::Status Accumulate(const void* origin_addr, MPI_Count origin_count,
                        MPI_Datatype origin_datatype, int target_rank,
                        MPI_Aint target_disp, MPI_Count target_count,
                        MPI_Datatype target_datatype, Op& op, Win& win,
                        MPI_Request* request = nullptr) {
  const TargetArguments target = {target_rank, target_disp, target_count,
                                  target_datatype};
  const DirectRow row =
      DirectRowOf(win, origin_addr, origin_count, origin_datatype, target);
  if (const Reducer* const reducer = DirectReducerOf(row, origin_addr, op);
      reducer != nullptr && request == nullptr) {
    return CombineDirectly(win, target_rank, row, *reducer, origin_addr,
                           nullptr);
  }
  return IssueAtomic(origin_addr, origin_count, origin_datatype, nullptr,
                     target, op, win, request);
}

absl::Status GetAccumulate(const void* origin_addr, MPI_Count origin_count,
                           MPI_Datatype origin_datatype, void* result_addr,
                           MPI_Count result_count, MPI_Datatype result_datatype,
                           int target_rank, MPI_Aint target_disp,
                           MPI_Count target_count, MPI_Datatype target_datatype,
                           Op& op, Win& win, MPI_Request* request = nullptr) {
  PCOMM_ASSIGN_OR_RETURN(Data result,
                         DataOf(result_addr, result_count, result_datatype));
  return IssueAtomic(origin_addr, origin_count, origin_datatype, &result,
                     {target_rank, target_disp, target_count, target_datatype},
                     op, win, request);
}

absl::Status FetchAndOp(const void* origin_addr, void* result_addr,
                        Datatype& datatype, int target_rank,
                        MPI_Aint target_disp, Op& op, Win& win) {
  PCOMM_RETURN_IF_ERROR(CheckOneElement(datatype));
  const MPI_Datatype handle = HandleOf(datatype);
  const DirectRow row = DirectRowOf(win, origin_addr, 1, handle,
                                    {target_rank, target_disp, 1, handle});
  if (const Reducer* const reducer = DirectReducerOf(row, origin_addr, op);
      reducer != nullptr && IsPlainBuffer(result_addr) &&
      result_addr != origin_addr) {
    return CombineDirectly(win, target_rank, row, *reducer, origin_addr,
                           result_addr);
  }
  return GetAccumulate(origin_addr, 1, handle, result_addr, 1, handle,
                       target_rank, target_disp, 1, handle, op, win);
}

absl::Status CompareAndSwap(const void* origin_addr, const void* compare_addr,
                            void* result_addr, Datatype& datatype,
                            int target_rank, MPI_Aint target_disp, Win& win) {
  PCOMM_RETURN_IF_ERROR(CheckOneElement(datatype));
  // Just the integers, the logicals and bytes have one of these operations.
  const auto has = [&](Operation operation) {
    return datatype.arithmetic != nullptr &&
           datatype.arithmetic->reducers[static_cast<size_t>(operation)]
                   .combine != nullptr;
  };
  if (!has(Operation::kLogicalAnd) && !has(Operation::kBitwiseAnd)) {
    return Error(MPI_ERR_TYPE,
                 "the datatype must be an integer, a logical or a byte");
  }
  const TargetArguments target = {target_rank, target_disp, 1,
                                  HandleOf(datatype)};
  PCOMM_ASSIGN_OR_RETURN(const Data data, TargetDataOf(win, target));
  PCOMM_ASSIGN_OR_RETURN(const Data origin, DataOf(origin_addr, 1, datatype));
  PCOMM_ASSIGN_OR_RETURN(const Data compare, DataOf(compare_addr, 1, datatype));
  PCOMM_ASSIGN_OR_RETURN(Data result, DataOf(result_addr, 1, datatype));
  std::array<std::byte, 2 * sizeof(uint64_t)> operand = {};
  std::memcpy(operand.data(), compare.address, data.size);
  std::memcpy(operand.data() + data.size, origin.address, data.size);
  Access access = {.action = Action::kCompareAndSwap,
                   .operand = {operand.data(), 2 * data.size},
                   .result = FrontPieceOf(std::move(result), data.size)};
  return IssueAccess(win, target, data, data.size, access, nullptr);
}

}  // namespace pcomm::mpi_internal
