// This file has the functions that read and write a status, of chapters 3, 13
// and 19.

#include "pcomm/mpi/status.h"

#include <cstdint>
#include <cstring>

#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/datatype.h"

namespace pcomm::mpi_internal {
namespace {

absl::Status NeedStatus(const MPI_Status* status) {
  if (status != nullptr && status != MPI_STATUS_IGNORE) return absl::OkStatus();
  return Error(MPI_ERR_ARG, "the status is null or MPI_STATUS_IGNORE");
}

template <int MPI_Status::* kField>
absl::Status GetField(const MPI_Status* status, int& value) {
  PCOMM_RETURN_IF_ERROR(NeedStatus(status));
  return Return(value, status->*kField);
}

template <int MPI_Status::* kField>
absl::Status SetField(MPI_Status* status, int value) {
  PCOMM_RETURN_IF_ERROR(NeedStatus(status));
  return Return(status->*kField, value);
}

}  // namespace

Outcome OutcomeIn(const MPI_Status& status) {
  uint64_t word = 0;
  std::memcpy(&word, status.pcomm_private, sizeof word);
  return {status.MPI_SOURCE, status.MPI_TAG, word >> 1, (word & 1) != 0};
}

template <typename Count>
absl::Status GetCount(const MPI_Status* status, const Datatype& datatype,
                      Count& count) {
  PCOMM_RETURN_IF_ERROR(NeedStatus(status));
  const auto bytes = static_cast<MPI_Count>(OutcomeIn(*status).bytes);
  if (datatype.size() == 0)
    return Return(count, bytes == 0 ? 0 : MPI_UNDEFINED);
  return Return(count, bytes % datatype.size() == 0 ? bytes / datatype.size()
                                                    : MPI_UNDEFINED);
}

template <typename Count>
absl::Status GetElements(const MPI_Status* status, const Datatype& datatype,
                         Count& count) {
  PCOMM_RETURN_IF_ERROR(NeedStatus(status));
  return Return(
      count,
      ElementsIn(datatype, static_cast<MPI_Count>(OutcomeIn(*status).bytes))
          .value_or(MPI_UNDEFINED));
}

absl::Status StatusSetElements(MPI_Status* status, const Datatype& datatype,
                               MPI_Count count) {
  PCOMM_RETURN_IF_ERROR(NeedStatus(status));
  PCOMM_RETURN_IF_ERROR(CheckCount(count, "count"));
  SetPrivateWord(*status, BytesOfElements(datatype, count),
                 OutcomeIn(*status).is_cancelled);
  return absl::OkStatus();
}

absl::Status TestCancelled(const MPI_Status* status, int& flag) {
  PCOMM_RETURN_IF_ERROR(NeedStatus(status));
  return Return(flag, OutcomeIn(*status).is_cancelled ? 1 : 0);
}

absl::Status StatusSetCancelled(MPI_Status* status, int flag) {
  PCOMM_RETURN_IF_ERROR(NeedStatus(status));
  SetPrivateWord(*status, OutcomeIn(*status).bytes, flag != 0);
  return absl::OkStatus();
}

absl::Status StatusGetSource(const MPI_Status* status, int& source) {
  return GetField<&MPI_Status::MPI_SOURCE>(status, source);
}
absl::Status StatusGetTag(const MPI_Status* status, int& tag) {
  return GetField<&MPI_Status::MPI_TAG>(status, tag);
}
absl::Status StatusGetError(const MPI_Status* status, int& error) {
  return GetField<&MPI_Status::MPI_ERROR>(status, error);
}
absl::Status StatusSetSource(MPI_Status* status, int source) {
  return SetField<&MPI_Status::MPI_SOURCE>(status, source);
}
absl::Status StatusSetTag(MPI_Status* status, int tag) {
  return SetField<&MPI_Status::MPI_TAG>(status, tag);
}
absl::Status StatusSetError(MPI_Status* status, int error) {
  return SetField<&MPI_Status::MPI_ERROR>(status, error);
}

static_assert(sizeof(MPI_Status) == MPI_F_STATUS_SIZE * sizeof(MPI_Fint));

absl::Status StatusC2f(const MPI_Status* c_status, MPI_Fint& f_status) {
  PCOMM_RETURN_IF_ERROR(NeedStatus(c_status));
  std::memcpy(&f_status, c_status, sizeof *c_status);
  return absl::OkStatus();
}

absl::Status StatusF2c(const MPI_Fint& f_status, MPI_Status* c_status) {
  PCOMM_RETURN_IF_ERROR(NeedStatus(c_status));
  std::memcpy(c_status, &f_status, sizeof *c_status);
  return absl::OkStatus();
}

}  // namespace pcomm::mpi_internal
