#ifndef PCOMM_MPI_DATA_H_
#define PCOMM_MPI_DATA_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/mpi/datatype.h"
#include "pcomm/mpi/errors.h"

namespace pcomm::mpi_internal {

// Messages travel as bytes, since MPI lets the two ends describe them
// differently.
inline const internal::ElementType& Bytes() {
  return internal::ElementType::Of<uint8_t>();
}

// MPI_BOTTOM is a null pointer, to which C++ cannot add.
inline std::byte* Displace(const void* base, MPI_Aint offset) {
  return std::bit_cast<std::byte*>(std::bit_cast<uintptr_t>(base) + offset);
}

// Data is a buffer, a count and a datatype that have been checked. It needs no
// MPI object, and so stays valid when the datatype is freed.
struct Data {
  template <typename T>
  static Data Of(std::vector<T>& array) {
    return {Displace(array.data(), 0), array.size() * sizeof(T)};
  }

  // Returns memory that lasts as long as any copy of the result. It is aligned
  // for every element.
  static absl::StatusOr<Data> Allocate(size_t size);

  internal::Buffer ToBuffer() const {
    return {.type = &Bytes(),
            .data = address,
            .size = size,
            .layout = layout,
            .truncates = true};
  }

  // Both copy `size` bytes.
  void PackInto(std::byte* packed) const {
    internal::Cursor(address, size, layout).Pack({packed, size});
  }
  void UnpackFrom(const std::byte* packed) const {
    internal::Cursor(address, size, layout).Unpack({packed, size});
  }

  absl::StatusOr<Data> PackedCopy() const;

  // `target` has at least this size.
  absl::Status CopyTo(const Data& target) const;

  // Returns a part of data that lies in one piece.
  Data Part(size_t offset, size_t part_size) const {
    return {address + offset, part_size, nullptr, owner};
  }

  std::byte* address = nullptr;
  size_t size = 0;
  const Layout* layout = nullptr;  // It is null if the bytes lie in one piece.
  // It keeps the layout, or the face's own memory.
  std::shared_ptr<const void> owner = nullptr;
};

absl::StatusOr<Data> UnusualDataOf(const void* buffer, MPI_Count count,
                                   Datatype& datatype, MPI_Aint displacement);

// The data begins `displacement` bytes into the buffer.
[[gnu::always_inline]] inline absl::StatusOr<Data> DataOf(
    const void* buffer, MPI_Count count, Datatype& datatype,
    MPI_Aint displacement = 0) {
  MPI_Count size = 0;
  if (ABSL_PREDICT_FALSE(
          count < 0 || __builtin_mul_overflow(count, datatype.size(), &size) ||
          !datatype.is_committed || !datatype.IsContiguous(count) ||
          buffer == nullptr || buffer == MPI_IN_PLACE)) {
    return UnusualDataOf(buffer, count, datatype, displacement);
  }
  return Data{Displace(Displace(buffer, displacement), datatype.true_lower()),
              static_cast<size_t>(size)};
}

[[gnu::always_inline]] inline absl::StatusOr<Data> DataOf(const void* buffer,
                                                          MPI_Count count,
                                                          MPI_Datatype handle) {
  Datatype* const datatype = Find<Datatype>(handle);
  if (ABSL_PREDICT_TRUE(datatype != nullptr))
    return DataOf(buffer, count, *datatype);
  // Programs pass no datatype for no elements.
  if (count == 0 && handle == MPI_DATATYPE_NULL) return Data();
  return BadHandle(MPI_ERR_TYPE, "a buffer's datatype", Datatype::kName,
                   BitsOf(handle));
}

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_DATA_H_
