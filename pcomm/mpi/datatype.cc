// This file has the functions of chapter 5 that ask about a datatype, commit it
// and free it.

#include "pcomm/mpi/datatype.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"

namespace pcomm::mpi_internal {
namespace {

// Measures the front of a message in two units at once.
struct Length {
  MPI_Count bytes = 0;
  MPI_Count elements = 0;
};

// Returns the longest front of whole basic elements that is no longer than
// `limit`, in `unit`.
Length FrontOf(const Datatype& datatype, MPI_Count Length::* unit,
               MPI_Count limit) {
  Length front;
  const auto take = [&](const Datatype& each, MPI_Count most) {
    const MPI_Count copies = std::min(
        most, (limit - front.*unit) / Length{each.size(), each.elements}.*unit);
    front = {front.bytes + copies * each.size(),
             front.elements + copies * each.elements};
    return copies == most;
  };
  if (datatype.size() == 0) return front;
  take(datatype, std::numeric_limits<MPI_Count>::max() / datatype.size());
  for (const Datatype* cut = &datatype; cut != nullptr;) {
    const auto part =
        std::ranges::find_if(cut->signature, [&](const Datatype::Part& each) {
          return !take(*each.datatype, each.count);
        });
    cut = part == cut->signature.end() ? nullptr : part->datatype.get();
  }
  return front;
}

template <typename T, typename Array>
absl::Status CopyContents(const std::vector<T>& contents, MPI_Count room,
                          Array* array, const char* name) {
  if (room < std::ssize(contents))
    return Error(MPI_ERR_ARG, "there are ", contents.size(), " ", name,
                 ", but room for ", room);
  PCOMM_RETURN_IF_ERROR(CheckArray(array, std::ssize(contents), name));
  for (const T& each : contents) {
    if constexpr (std::is_integral_v<T>) {
      *array++ = each;
    } else {
      *array++ = Publish(*each);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckNoLargeCounts(const Datatype& datatype) {
  if (datatype.recipe.counts.empty()) return absl::OkStatus();
  return Error(
      MPI_ERR_TYPE,
      "the datatype was made with large counts; call this function's _c form");
}

}  // namespace

Datatype::Datatype(Shape its_shape, std::vector<Part> its_signature)
    : shape(std::make_shared<const Shape>(std::move(its_shape))),
      signature(std::move(its_signature)),
      arithmetic(signature.empty() ? nullptr
                                   : signature.front().datatype->arithmetic),
      size_(shape->size()),
      extent_(shape->extent()),
      true_lower_(shape->true_lower()),
      is_dense_(size_ == 0 || (shape->is_one_piece() && extent_ == size_)) {
  for (const auto& [count, part] : signature) {
    elements += count * part->elements;
    external_size += count * part->external_size;
    if (part->arithmetic != arithmetic) arithmetic = nullptr;
  }
}

std::shared_ptr<const Layout> Datatype::LayoutOf(MPI_Count count) {
  if (count == 1) return {shape, &shape->layout()};
  if (repeated_ == nullptr ||
      std::cmp_not_equal(repeated_->size(), count * size_)) {
    auto layout = std::make_shared<Layout>(shape->layout());
    layout->Repeat({static_cast<size_t>(count), extent_});
    repeated_ = std::move(layout);
  }
  return repeated_;
}

std::optional<MPI_Count> ElementsIn(const Datatype& datatype, MPI_Count bytes) {
  const Length front = FrontOf(datatype, &Length::bytes, bytes);
  return front.bytes == bytes ? std::optional(front.elements) : std::nullopt;
}

MPI_Count BytesOfElements(const Datatype& datatype, MPI_Count elements) {
  return FrontOf(datatype, &Length::elements, elements).bytes;
}

absl::Status TypeCommit(MPI_Datatype& handle) {
  PCOMM_ASSIGN_OR_RETURN(Datatype* const datatype,
                         FindOrFail<Datatype>(handle, "datatype"));
  datatype->is_committed = true;
  return absl::OkStatus();
}

absl::Status TypeFree(MPI_Datatype& handle) {
  PCOMM_ASSIGN_OR_RETURN(Datatype* const datatype,
                         FindToFree<Datatype>(handle));
  if (datatype->handles() == 1)
    PCOMM_RETURN_IF_ERROR(DeleteAttributes(*datatype));
  Retire(*datatype);
  handle = MPI_DATATYPE_NULL;
  return absl::OkStatus();
}

template <typename Count>
absl::Status TypeSize(const Datatype& datatype, Count& size) {
  return Return(size, datatype.size());
}

absl::Status TypeLb(const Datatype& datatype, MPI_Aint& lb) {
  return Return(lb, datatype.shape->lower());
}
absl::Status TypeUb(const Datatype& datatype, MPI_Aint& ub) {
  return Return(ub, datatype.shape->upper());
}
absl::Status TypeExtent(const Datatype& datatype, MPI_Aint& extent) {
  return Return(extent, datatype.extent());
}

template <typename Bytes>
absl::Status TypeGetExtent(const Datatype& datatype, Bytes& lb, Bytes& extent) {
  lb = datatype.shape->lower();
  return Return(extent, datatype.extent());
}

template <typename Bytes>
absl::Status TypeGetTrueExtent(const Datatype& datatype, Bytes& true_lb,
                               Bytes& true_extent) {
  true_lb = datatype.true_lower();
  return Return(true_extent, datatype.shape->true_extent());
}

absl::Status TypeGetEnvelopeC(const Datatype& datatype, MPI_Count& integers,
                              MPI_Count& addresses, MPI_Count& counts,
                              MPI_Count& datatypes, int& combiner) {
  integers = std::ssize(datatype.recipe.integers);
  addresses = std::ssize(datatype.recipe.addresses);
  counts = std::ssize(datatype.recipe.counts);
  datatypes = std::ssize(datatype.recipe.datatypes);
  return Return(combiner, datatype.recipe.combiner);
}

absl::Status TypeGetEnvelope(const Datatype& datatype, int& integers,
                             int& addresses, int& datatypes, int& combiner) {
  PCOMM_RETURN_IF_ERROR(CheckNoLargeCounts(datatype));
  integers = static_cast<int>(datatype.recipe.integers.size());
  addresses = static_cast<int>(datatype.recipe.addresses.size());
  datatypes = static_cast<int>(datatype.recipe.datatypes.size());
  return Return(combiner, datatype.recipe.combiner);
}

absl::Status TypeGetContentsC(const Datatype& datatype, MPI_Count max_integers,
                              MPI_Count max_addresses, MPI_Count max_counts,
                              MPI_Count max_datatypes, int* integers,
                              MPI_Aint* addresses, MPI_Count* counts,
                              MPI_Datatype* datatypes) {
  const Recipe& recipe = datatype.recipe;
  if (recipe.combiner == MPI_COMBINER_NAMED)
    return Error(MPI_ERR_TYPE, "a predefined datatype has no contents");
  PCOMM_RETURN_IF_ERROR(
      CopyContents(recipe.integers, max_integers, integers, "integers"));
  PCOMM_RETURN_IF_ERROR(
      CopyContents(recipe.addresses, max_addresses, addresses, "addresses"));
  PCOMM_RETURN_IF_ERROR(
      CopyContents(recipe.counts, max_counts, counts, "large counts"));
  return CopyContents(recipe.datatypes, max_datatypes, datatypes, "datatypes");
}

absl::Status TypeGetContents(const Datatype& datatype, int max_integers,
                             int max_addresses, int max_datatypes,
                             int* integers, MPI_Aint* addresses,
                             MPI_Datatype* datatypes) {
  PCOMM_RETURN_IF_ERROR(CheckNoLargeCounts(datatype));
  return TypeGetContentsC(datatype, max_integers, max_addresses, 0,
                          max_datatypes, integers, addresses, nullptr,
                          datatypes);
}

absl::Status GetAddress(const void* location, MPI_Aint& address) {
  return Return(address, std::bit_cast<MPI_Aint>(location));
}

MPI_Aint AintAdd(MPI_Aint base, MPI_Aint disp) {
  return static_cast<MPI_Aint>(static_cast<uintptr_t>(base) + disp);
}

MPI_Aint AintDiff(MPI_Aint addr1, MPI_Aint addr2) {
  return static_cast<MPI_Aint>(static_cast<uintptr_t>(addr1) - addr2);
}

}  // namespace pcomm::mpi_internal
