// This file has the functions of chapter 14 that read, write and seek. Every
// access does its work in the call that starts it.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/collective_call.h"
#include "pcomm/mpi/data.h"
#include "pcomm/mpi/external32.h"
#include "pcomm/mpi/io/agreement.h"
#include "pcomm/mpi/io/file.h"
#include "pcomm/mpi/io/transfer.h"
#include "pcomm/mpi/request.h"
#include "pcomm/mpi/status.h"

namespace pcomm::mpi_internal {
namespace io {
namespace {

// Holds the arguments of a data access routine.
struct Arguments {
  Routine routine;
  MPI_Offset offset;  // It counts only without a pointer.
  const void* buffer;
  MPI_Count count;
  MPI_Datatype datatype;
};

// Returns a pointer after a move by so many etypes.
absl::StatusOr<int64_t> Moved(int64_t pointer, int64_t etypes) {
  if (etypes >= -pointer && etypes < kOffsetLimit - pointer)
    return pointer + etypes;
  return Error(MPI_ERR_ARG, "no file has a position ", etypes,
               " etypes from position ", pointer);
}

// An access takes one call's data between its buffer and the file.
class Access {
 public:
  Access(File& file, const Arguments& arguments)
      : file_(file),
        arguments_(arguments),
        view_(file.view),
        transfer_{*file.posix, view_->stream, arguments.routine.direction,
                  file.is_atomic, file.sieves_writes} {}

  // A rank whose `error` or arguments are bad takes part in a collective with
  // no data, so that the others do not wait for ever.
  absl::StatusOr<Outcome> Run(absl::Status error) {
    if (error.ok()) error = Prepare();
    if (!error.ok()) transfer_.data = {};
    error.Update(TakePlace());
    if (!error.ok()) transfer_.data = {};
    const absl::StatusOr<size_t> moved =
        arguments_.routine.is_collective ? RunTogether(*file_.comm, transfer_)
                                         : RunAlone(transfer_);
    GiveBackUnusedPlace(moved.value_or(0));
    PCOMM_RETURN_IF_ERROR(error);
    PCOMM_RETURN_IF_ERROR(moved.status());
    Outcome outcome;
    PCOMM_ASSIGN_OR_RETURN(outcome.bytes, Conclude(*moved));
    return outcome;
  }

 private:
  bool reads() const { return transfer_.direction == Direction::kRead; }
  int64_t etypes() const { return transfer_.size() / view_->etype_size; }

  // Checks the arguments, and gives the transfer its data.
  absl::Status Prepare() {
    PCOMM_RETURN_IF_ERROR(file_.CheckMay(transfer_.direction));
    if (arguments_.routine.pointer != Pointer::kShared)
      PCOMM_RETURN_IF_ERROR(file_.CheckMaySeek());
    PCOMM_ASSIGN_OR_RETURN(data_, DataOf(arguments_.buffer, arguments_.count,
                                         arguments_.datatype));
    if (data_.size == 0 || view_->stream.is_empty()) return absl::OkStatus();
    transfer_.data = data_;
    if (view_->is_external()) {
      datatype_ = Ref(*Find<Datatype>(arguments_.datatype));
      PCOMM_ASSIGN_OR_RETURN(
          transfer_.data,
          Data::Allocate(arguments_.count * datatype_->external_size));
      if (!reads()) {
        PCOMM_RETURN_IF_ERROR(ToExternal(
            data_, *datatype_, {transfer_.data.address, transfer_.data.size}));
      }
    }
    if (transfer_.size() % view_->etype_size == 0) return absl::OkStatus();
    return Error(MPI_ERR_TYPE, transfer_.size(),
                 " bytes are no whole number of etypes of ", view_->etype_size);
  }

  // Gives the transfer its position, and moves the pointer past it.
  absl::Status TakePlace() {
    int64_t offset = arguments_.offset;
    if (arguments_.routine.pointer == Pointer::kIndividual) {
      offset = file_.individual_pointer;
    } else if (arguments_.routine.pointer == Pointer::kShared) {
      PCOMM_ASSIGN_OR_RETURN(offset, arguments_.routine.is_collective
                                         ? TakeTurnInRankOrder()
                                         : TakeTurn());
    }
    PCOMM_ASSIGN_OR_RETURN(transfer_.position,
                           view_->PositionOf(offset, transfer_.size()));
    if (arguments_.routine.pointer == Pointer::kIndividual)
      file_.individual_pointer += etypes();
    return absl::OkStatus();
  }

  absl::StatusOr<int64_t> TakeTurn() {
    if (etypes() == 0) return 0;
    return file_.shared_pointer.Move(
        [this](int64_t pointer) { return Moved(pointer, etypes()); });
  }

  absl::StatusOr<int64_t> TakeTurnInRankOrder() {
    Comm& comm = *file_.comm;
    PCOMM_ASSIGN_OR_RETURN(const std::vector<int64_t> each,
                           GatherEach(comm, etypes()));
    const auto past_all = [&](int64_t pointer) -> absl::StatusOr<int64_t> {
      for (const int64_t count : each) {
        PCOMM_ASSIGN_OR_RETURN(pointer, Moved(pointer, count));
      }
      return pointer;
    };
    PCOMM_ASSIGN_OR_RETURN(const int64_t first,
                           file_.shared_pointer.MoveTogether(comm, past_all));
    return std::accumulate(each.begin(), each.begin() + comm.rank, first);
  }

  // The individual pointer stops at the file's end, unless another thread has
  // moved it meanwhile.
  void GiveBackUnusedPlace(size_t moved) {
    const int64_t first = transfer_.position / view_->etype_size;
    if (arguments_.routine.pointer == Pointer::kIndividual && etypes() > 0 &&
        file_.individual_pointer == first + etypes()) {
      file_.individual_pointer =
          first + static_cast<int64_t>(moved) / view_->etype_size;
    }
  }

  // Returns how many bytes of the buffer stand for those of the file.
  absl::StatusOr<size_t> Conclude(size_t moved) const {
    if (!view_->is_external() || moved == 0) return moved;
    if (!reads()) return data_.size;
    return FromExternal({transfer_.data.address, moved}, *datatype_, data_);
  }

  File& file_;
  const Arguments arguments_;
  const std::shared_ptr<const TypedView> view_;
  Transfer transfer_;
  Data data_;
  Ref<Datatype> datatype_;  // Only a conversion needs it.
};

// Returns the offset of the first etype that begins beyond the file's last
// byte.
absl::StatusOr<int64_t> EndOf(const PosixFile& file, const TypedView& view) {
  PCOMM_ASSIGN_OR_RETURN(const int64_t size, file.Size());
  return (view.stream.BytesBefore(size) + view.etype_size - 1) /
         view.etype_size;
}

absl::StatusOr<int64_t> Sought(const File& file, int64_t pointer,
                               MPI_Offset offset, int whence) {
  PCOMM_RETURN_IF_ERROR(file.CheckMaySeek());
  if (whence == MPI_SEEK_SET) {
    pointer = 0;
  } else if (whence == MPI_SEEK_END) {
    PCOMM_ASSIGN_OR_RETURN(pointer, EndOf(*file.posix, *file.view));
  } else if (whence != MPI_SEEK_CUR) {
    return Error(MPI_ERR_ARG, "whence is ", whence,
                 ", and not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END");
  }
  return Moved(pointer, offset);
}

// Returns a request that ends when all ranks have called this.
absl::StatusOr<Ref<Request>> StartBarrier(Comm& comm) {
  MPI_Request handle = MPI_REQUEST_NULL;
  PCOMM_RETURN_IF_ERROR(Barrier(comm, Form::Immediate(handle)));
  Ref<Request> request(*Find<Request>(handle));
  Retire(*request);
  return request;
}

}  // namespace
}  // namespace io

absl::Status FileAccess(File& file, io::Routine routine, MPI_Offset offset,
                        const void* buf, MPI_Count count, MPI_Datatype datatype,
                        MPI_Status* status) {
  PCOMM_ASSIGN_OR_RETURN(
      const Outcome outcome,
      io::Access(file, {routine, offset, buf, count, datatype})
          .Run(CheckStatus(status)));
  SetStatus(outcome, status);
  return absl::OkStatus();
}

// This may not wait for other ranks, so each does its part of a collective
// alone. The request then ends when all have.
absl::Status FileStartAccess(File& file, io::Routine routine, MPI_Offset offset,
                             const void* buf, MPI_Count count,
                             MPI_Datatype datatype, MPI_Request& request) {
  request = MPI_REQUEST_NULL;
  const bool is_collective = std::exchange(routine.is_collective, false);
  const absl::StatusOr<Outcome> outcome =
      io::Access(file, {routine, offset, buf, count, datatype})
          .Run(absl::OkStatus());
  Ref<Request> barrier;
  if (is_collective) {
    PCOMM_ASSIGN_OR_RETURN(barrier, io::StartBarrier(*file.comm));
    if (!outcome.ok()) barrier->Disown().IgnoreError();
  }
  PCOMM_RETURN_IF_ERROR(outcome.status());
  const Ref<Request> own = EndedRequest(*file.comm, *outcome);
  request = Publish(*(is_collective ? AllOf({own, barrier}) : own));
  return absl::OkStatus();
}

absl::Status FileBeginAccess(File& file, io::Routine routine, MPI_Offset offset,
                             const void* buf, MPI_Count count,
                             MPI_Datatype datatype) {
  PCOMM_ASSIGN_OR_RETURN(
      const Outcome outcome,
      io::Access(file, {routine, offset, buf, count, datatype})
          .Run(file.CheckNoSplitAccess()));
  file.split_access = {routine, outcome};
  return absl::OkStatus();
}

absl::Status FileEndAccess(File& file, io::Routine routine,
                           MPI_Status* status) {
  PCOMM_RETURN_IF_ERROR(CheckStatus(status));
  if (!file.split_access || file.split_access->routine != routine) {
    return Error(MPI_ERR_IO, "no such split collective has begun on ",
                 internal::Quoted(file.name));
  }
  SetStatus(file.split_access->outcome, status);
  file.split_access.reset();
  return absl::OkStatus();
}

absl::Status FileSeek(File& file, MPI_Offset offset, int whence) {
  PCOMM_ASSIGN_OR_RETURN(
      file.individual_pointer,
      io::Sought(file, file.individual_pointer, offset, whence));
  return absl::OkStatus();
}

absl::Status FileSeekShared(File& file, MPI_Offset offset, int whence) {
  Comm& comm = *file.comm;
  PCOMM_RETURN_IF_ERROR(io::AgreeOn(comm, absl::OkStatus(), whence, "whence"));
  PCOMM_RETURN_IF_ERROR(
      io::AgreeOn(comm, absl::OkStatus(), offset, "the offset"));
  const auto seek = [&](int64_t pointer) {
    return io::Sought(file, pointer, offset, whence);
  };
  return file.shared_pointer.MoveTogether(comm, seek).status();
}

absl::Status FileGetPosition(const File& file, MPI_Offset& offset) {
  PCOMM_RETURN_IF_ERROR(file.CheckMaySeek());
  return Return(offset, file.individual_pointer);
}

absl::Status FileGetPositionShared(File& file, MPI_Offset& offset) {
  PCOMM_ASSIGN_OR_RETURN(offset, file.shared_pointer.Get());
  return absl::OkStatus();
}

}  // namespace pcomm::mpi_internal
