#include "pcomm/mpi/external32.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arithmetic.h"

namespace pcomm::mpi_internal {
namespace {

// Outside, a long double is a Quadruple.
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

  Converter(Direction direction, std::byte* packed,
            std::span<std::byte> external)
      : direction_(direction), packed_(packed), external_(external) {}

  // Converts elements of that datatype until the external bytes end. Returns
  // where the packed ones then do.
  std::byte* ConvertAll(const Datatype& datatype) {
    if (!external_.empty()) Convert(datatype, std::ssize(external_));
    return packed_;
  }

 private:
  // Returns whether the external bytes were enough.
  bool Convert(const Datatype& datatype, MPI_Count count) {
    if (datatype.is_basic()) {
      const auto [encoding, parts] = datatype.external_form;
      const MPI_Count whole = std::min<MPI_Count>(
          count, std::ssize(external_) / datatype.external_size);
      for (MPI_Count i = 0; i < whole * parts; ++i) {
        ConvertPart(encoding, datatype.size() / parts,
                    datatype.external_size / parts);
      }
      return whole == count;
    }
    for (MPI_Count i = 0; i < count; ++i) {
      for (const auto& [copies, part] : datatype.signature) {
        if (!Convert(*part, copies)) return false;
      }
    }
    return true;
  }

  void ConvertPart(ExternalForm::Encoding encoding, size_t size,
                   size_t external_size) {
    std::array<std::byte, 16> bytes = {};
    if (direction_ == kOutward) {
      std::copy_n(packed_, size, bytes.data());
      if (encoding == ExternalForm::kLongDouble)
        ConvertNumber<long double, Quadruple>(bytes.data());
      std::reverse_copy(bytes.data(), bytes.data() + external_size,
                        external_.data());
    } else {
      if (encoding == ExternalForm::kSigned &&
          external_.front() >= std::byte{0x80})
        bytes.fill(std::byte{0xff});
      std::ranges::reverse_copy(external_.first(external_size), bytes.data());
      if (encoding == ExternalForm::kLongDouble)
        ConvertNumber<Quadruple, long double>(bytes.data());
      std::copy_n(bytes.data(), size, packed_);
    }
    packed_ += size;
    external_ = external_.subspan(external_size);
  }

  Direction direction_;
  std::byte* packed_;
  std::span<std::byte> external_;
};

// A datatype may occur many times in another, but gets only one twin.
using Twins = absl::flat_hash_map<const Datatype*, Ref<Datatype>>;

absl::StatusOr<Ref<Datatype>> TwinAmong(Twins& twins, Datatype& datatype) {
  if (const auto found = twins.find(&datatype); found != twins.end())
    return found->second;
  Ref<Datatype> twin(datatype);
  if (!datatype.recipe.datatypes.empty()) {
    Recipe recipe = datatype.recipe;
    for (Ref<Datatype>& old : recipe.datatypes) {
      PCOMM_ASSIGN_OR_RETURN(old, TwinAmong(twins, *old));
    }
    PCOMM_ASSIGN_OR_RETURN(twin, FollowRecipe(recipe));
  } else if (datatype.size() > 0) {
    twin = Make<Datatype>(Shape(datatype.external_size, /*alignment=*/1),
                          std::vector<Datatype::Part>());
  }
  return twins[&datatype] = twin;
}

}  // namespace

absl::Status ToExternal(const Data& data, const Datatype& datatype,
                        std::span<std::byte> external) {
  Data packed = data;
  if (data.layout != nullptr) {
    PCOMM_ASSIGN_OR_RETURN(packed, data.PackedCopy());
  }
  Converter(Converter::kOutward, packed.address, external).ConvertAll(datatype);
  return absl::OkStatus();
}

absl::StatusOr<size_t> FromExternal(std::span<std::byte> external,
                                    const Datatype& datatype,
                                    const Data& data) {
  Data packed = data;
  if (data.layout != nullptr) {
    PCOMM_ASSIGN_OR_RETURN(packed, Data::Allocate(data.size));
  }
  const size_t size = Converter(Converter::kInward, packed.address, external)
                          .ConvertAll(datatype) -
                      packed.address;
  if (data.layout != nullptr)
    internal::Cursor(data.address, size, data.layout)
        .Unpack({packed.address, size});
  return size;
}

absl::StatusOr<Ref<Datatype>> ExternalTwinOf(Datatype& datatype) {
  Twins twins;
  return TwinAmong(twins, datatype);
}

}  // namespace pcomm::mpi_internal
