#include "pcomm/mpi/data.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::mpi_internal {

absl::StatusOr<Data> Data::Allocate(size_t size) {
  void* const memory = std::malloc(std::max<size_t>(size, 1));
  if (memory == nullptr)
    return Error(MPI_ERR_NO_MEM, "there is no memory for a copy of ", size,
                 " bytes");
  return Data{static_cast<std::byte*>(memory), size, nullptr,
              std::shared_ptr<void>(memory, std::free)};
}

absl::StatusOr<Data> Data::PackedCopy() const {
  PCOMM_ASSIGN_OR_RETURN(Data copy, Allocate(size));
  PackInto(copy.address);
  return copy;
}

absl::Status Data::CopyTo(const Data& target) const {
  if (target.layout == nullptr) {
    if (layout != nullptr || address != target.address)
      PackInto(target.address);
    return absl::OkStatus();
  }
  PCOMM_ASSIGN_OR_RETURN(const Data packed,
                         layout == nullptr ? *this : PackedCopy());
  target.ToBuffer().cursor().Unpack({packed.address, size});
  return absl::OkStatus();
}

[[gnu::noinline]] absl::StatusOr<Data> UnusualDataOf(const void* buffer,
                                                     MPI_Count count,
                                                     Datatype& datatype,
                                                     MPI_Aint displacement) {
  PCOMM_RETURN_IF_ERROR(CheckCount(count, "a buffer's count"));
  if (!datatype.is_committed)
    return Error(MPI_ERR_TYPE,
                 "the datatype is not committed; call MPI_Type_commit");
  MPI_Count size = 0;
  MPI_Count reach = 0;
  if (__builtin_mul_overflow(count, datatype.size(), &size) ||
      __builtin_mul_overflow(count, datatype.extent(), &reach)) {
    return Error(MPI_ERR_COUNT, count,
                 " elements of that datatype are larger than any memory");
  }
  if (size == 0) return Data();
  if (buffer == MPI_IN_PLACE)
    return Error(MPI_ERR_BUFFER, "this buffer cannot be MPI_IN_PLACE");
  if (buffer == nullptr && displacement == 0 && datatype.true_lower() == 0) {
    return Error(MPI_ERR_BUFFER, "a buffer of ", size,
                 " bytes is a null pointer");
  }
  std::byte* const base = Displace(buffer, displacement);
  if (datatype.IsContiguous(count))
    return Data{Displace(base, datatype.true_lower()),
                static_cast<size_t>(size)};
  std::shared_ptr<const Layout> layout = datatype.LayoutOf(count);
  const Layout* const kept = layout.get();
  return Data{base, static_cast<size_t>(size), kept, std::move(layout)};
}

}  // namespace pcomm::mpi_internal
