// This file has the packing of chapter 5, also in the representation
// "external32".

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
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

// Outside, a long double has the 128 bits of IEEE 754.
#ifdef __x86_64__
using Quadruple = __float128;
#else
using Quadruple = long double;
#endif

template <typename From, typename To>
void ConvertNumber(std::byte* bytes) {
  From from = 0;
  std::memcpy(&from, bytes, sizeof from);
  const auto to = static_cast<To>(from);
  std::memcpy(bytes, &to, sizeof to);
}

// Converts between packed bytes and external ones, which have their most
// significant byte first.
class Converter {
 public:
  enum Direction { kOutward, kInward };

  Converter(Direction direction, std::byte* packed, std::byte* external)
      : direction_(direction), packed_(packed), external_(external) {}

  void Convert(const Datatype& datatype, MPI_Count count) {
    if (datatype.is_basic()) {
      const int parts = datatype.external_form.parts;
      for (MPI_Count i = 0; i < count * parts; ++i) {
        ConvertPart(datatype.external_form.encoding, datatype.size() / parts,
                    datatype.external_size / parts);
      }
      return;
    }
    for (MPI_Count i = 0; i < count && datatype.size() > 0; ++i) {
      for (const auto& [copies, part] : datatype.signature)
        Convert(*part, copies);
    }
  }

 private:
  void ConvertPart(ExternalForm::Encoding encoding, size_t size,
                   size_t external_size) {
    std::array<std::byte, 16> bytes = {};
    if (direction_ == kOutward) {
      std::copy_n(packed_, size, bytes.data());
      if (encoding == ExternalForm::kLongDouble)
        ConvertNumber<long double, Quadruple>(bytes.data());
      std::reverse_copy(bytes.data(), bytes.data() + external_size, external_);
    } else {
      if (encoding == ExternalForm::kSigned && *external_ >= std::byte{0x80})
        bytes.fill(std::byte{0xff});
      std::reverse_copy(external_, external_ + external_size, bytes.data());
      if (encoding == ExternalForm::kLongDouble)
        ConvertNumber<Quadruple, long double>(bytes.data());
      std::copy_n(bytes.data(), size, packed_);
    }
    packed_ += size;
    external_ += external_size;
  }

  Direction direction_;
  std::byte* packed_;
  std::byte* external_;
};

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
  PCOMM_ASSIGN_OR_RETURN(const Data packed, data.PackedCopy());
  PCOMM_ASSIGN_OR_RETURN(
      std::byte* const external,
      TakePlace(outbuf, outsize, position, incount * datatype.external_size));
  Converter(Converter::kOutward, packed.address, external)
      .Convert(datatype, incount);
  return absl::OkStatus();
}

template <typename Position>
absl::Status UnpackExternal(std::string_view datarep, const void* inbuf,
                            MPI_Count insize, Position& position, void* outbuf,
                            MPI_Count outcount, Datatype& datatype) {
  PCOMM_RETURN_IF_ERROR(CheckRepresentation(datarep));
  PCOMM_ASSIGN_OR_RETURN(const Data data, DataOf(outbuf, outcount, datatype));
  PCOMM_ASSIGN_OR_RETURN(const Data packed, Data::Allocate(data.size));
  PCOMM_ASSIGN_OR_RETURN(
      std::byte* const external,
      TakePlace(inbuf, insize, position, outcount * datatype.external_size));
  Converter(Converter::kInward, packed.address, external)
      .Convert(datatype, outcount);
  data.UnpackFrom(packed.address);
  return absl::OkStatus();
}

template <typename Size>
absl::Status PackExternalSize(std::string_view datarep, MPI_Count incount,
                              const Datatype& datatype, Size& size) {
  PCOMM_RETURN_IF_ERROR(CheckRepresentation(datarep));
  return ReturnSize(incount, datatype.external_size, size);
}

}  // namespace pcomm::mpi_internal
