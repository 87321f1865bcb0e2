// This file has the packing of chapter 5, also in the representation
// "external32".

#include <cstddef>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/data.h"
#include "pcomm/mpi/datatype.h"
#include "pcomm/mpi/external32.h"

namespace pcomm::mpi_internal {
namespace {

// Checks that `size` bytes fit at the position, moves that past them, and
// returns where they lie.
template <typename Position>
absl::StatusOr<std::byte*> TakePlace(const void* packed, MPI_Count packed_size,
                                     Position& position, MPI_Count size) {
  PCOMM_RETURN_IF_ERROR(
      CheckCount(packed_size, "the size of the packed buffer"));
  if (position < 0)
    return Error(MPI_ERR_ARG, "the position is ", position,
                 ", which is negative");
  if (size > 0 && size > packed_size - position) {
    return Error(MPI_ERR_TRUNCATE, size, " bytes from position ", position,
                 " on do not fit into ", packed_size);
  }
  PCOMM_RETURN_IF_ERROR(CheckArray(packed, size, "the packed buffer"));
  return Displace(
      packed, std::exchange(position, static_cast<Position>(position + size)));
}

template <typename Size>
absl::Status ReturnSize(MPI_Count count, MPI_Count each, Size& size) {
  PCOMM_RETURN_IF_ERROR(CheckCount(count, "incount"));
  MPI_Count bytes = 0;
  return Return(size, __builtin_mul_overflow(count, each, &bytes)
                          ? MPI_UNDEFINED
                          : bytes);
}

absl::Status CheckRepresentation(std::string_view name) {
  if (name == "external32") return absl::OkStatus();
  return Error(MPI_ERR_UNSUPPORTED_DATAREP, "the representation is ",
               internal::Quoted(name), ", and not 'external32'");
}

}  // namespace

template <typename Position>
absl::Status Pack(const void* inbuf, MPI_Count incount, MPI_Datatype datatype,
                  void* outbuf, MPI_Count outsize, Position& position) {
  PCOMM_ASSIGN_OR_RETURN(const Data data, DataOf(inbuf, incount, datatype));
  PCOMM_ASSIGN_OR_RETURN(
      std::byte* const packed,
      TakePlace(outbuf, outsize, position, static_cast<MPI_Count>(data.size)));
  data.PackInto(packed);
  return absl::OkStatus();
}

template <typename Position>
absl::Status Unpack(const void* inbuf, MPI_Count insize, Position& position,
                    void* outbuf, MPI_Count outcount, MPI_Datatype datatype) {
  PCOMM_ASSIGN_OR_RETURN(const Data data, DataOf(outbuf, outcount, datatype));
  PCOMM_ASSIGN_OR_RETURN(
      const std::byte* const packed,
      TakePlace(inbuf, insize, position, static_cast<MPI_Count>(data.size)));
  data.UnpackFrom(packed);
  return absl::OkStatus();
}

template <typename Size>
absl::Status PackSize(MPI_Count incount, const Datatype& datatype, Size& size) {
  return ReturnSize(incount, datatype.size(), size);
}

template <typename Position>
absl::Status PackExternal(std::string_view datarep, const void* inbuf,
                          MPI_Count incount, Datatype& datatype, void* outbuf,
                          MPI_Count outsize, Position& position) {
  PCOMM_RETURN_IF_ERROR(CheckRepresentation(datarep));
  PCOMM_ASSIGN_OR_RETURN(const Data data, DataOf(inbuf, incount, datatype));
  const MPI_Count size = incount * datatype.external_size;
  PCOMM_ASSIGN_OR_RETURN(std::byte* const external,
                         TakePlace(outbuf, outsize, position, size));
  return ToExternal(data, datatype, {external, static_cast<size_t>(size)});
}

template <typename Position>
absl::Status UnpackExternal(std::string_view datarep, const void* inbuf,
                            MPI_Count insize, Position& position, void* outbuf,
                            MPI_Count outcount, Datatype& datatype) {
  PCOMM_RETURN_IF_ERROR(CheckRepresentation(datarep));
  PCOMM_ASSIGN_OR_RETURN(const Data data, DataOf(outbuf, outcount, datatype));
  const MPI_Count size = outcount * datatype.external_size;
  PCOMM_ASSIGN_OR_RETURN(std::byte* const external,
                         TakePlace(inbuf, insize, position, size));
  return FromExternal({external, static_cast<size_t>(size)}, datatype, data)
      .status();
}

template <typename Size>
absl::Status PackExternalSize(std::string_view datarep, MPI_Count incount,
                              const Datatype& datatype, Size& size) {
  PCOMM_RETURN_IF_ERROR(CheckRepresentation(datarep));
  return ReturnSize(incount, datatype.external_size, size);
}

}  // namespace pcomm::mpi_internal
