#include "pcomm/datatype/element_type.h"

#include <cstring>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/stable_hash.h"
#include "pcomm/base/wire.h"

namespace pcomm::internal {

std::string Describe(const TypeShape& shape) {
  return absl::StrCat(Quoted(shape.name), " (", shape.size, " bytes)");
}

ElementType::ElementType(TypeShape shape)
    : shape_(std::move(shape)), id_(StableHash(ToWire(shape_))) {
  if (shape_.name.size() <= sizeof packed_name_) {
    std::memcpy(&packed_name_, shape_.name.data(), shape_.name.size());
  }
}

}  // namespace pcomm::internal
