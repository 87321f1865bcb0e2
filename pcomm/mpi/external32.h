// "external32" is the standard's portable representation. Its numbers have
// fixed sizes, their most significant byte first, and no alignment.

#ifndef PCOMM_MPI_EXTERNAL32_H_
#define PCOMM_MPI_EXTERNAL32_H_

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/mpi/data.h"
#include "pcomm/mpi/datatype.h"

namespace pcomm::mpi_internal {

// In both, `data` is elements of that datatype.
absl::Status ToExternal(const Data& data, const Datatype& datatype,
                        std::span<std::byte> external);

// The external bytes may end early, even within a basic element. Returns how
// many bytes of `data` it has set.
absl::StatusOr<size_t> FromExternal(std::span<std::byte> external,
                                    const Datatype& datatype, const Data& data);

// Returns a datatype with the shape that this one has in a file. Displacements
// that count extents follow the external sizes, and those in bytes stay.
absl::StatusOr<Ref<Datatype>> ExternalTwinOf(Datatype& datatype);

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_EXTERNAL32_H_
