// Not every variable whose name begins with PCOMM_ is a setting. Names are in
// upper case here.

#ifndef PCOMM_BOOT_FOREIGN_VARIABLES_H_
#define PCOMM_BOOT_FOREIGN_VARIABLES_H_

#include <string_view>

namespace pcomm::internal {

// Returns whether pcomm's tools, a package manager or Kubernetes has set it.
bool IsForAnotherReader(std::string_view name, std::string_view value);

// Returns whether the two differ by no more than a slip of the fingers.
bool IsMisspellingOf(std::string_view name, std::string_view setting);

}  // namespace pcomm::internal

#endif  // PCOMM_BOOT_FOREIGN_VARIABLES_H_
