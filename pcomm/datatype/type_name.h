// A type's name is how ranks tell it from other types of its size. Compilers
// spell names differently, so pcomm rewrites them into a spelling of its own.

#ifndef PCOMM_DATATYPE_TYPE_NAME_H_
#define PCOMM_DATATYPE_TYPE_NAME_H_

#include <string>
#include <string_view>

namespace pcomm::internal {

// Returns the canonical spelling of a type that g++ or clang has spelt.
std::string CanonicalTypeName(std::string_view spelt);

// Returns the canonical name of the type T in `signature`, which is the
// __PRETTY_FUNCTION__ of a function whose only template parameter is T.
std::string TypeNameIn(std::string_view signature);

}  // namespace pcomm::internal

#endif  // PCOMM_DATATYPE_TYPE_NAME_H_
