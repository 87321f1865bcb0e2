#include "pcomm/ring/port.h"

#include "absl/base/config.h"

namespace pcomm::internal {

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
const bool kLibraryPoisons = true;
#else
const bool kLibraryPoisons = false;
#endif

}  // namespace pcomm::internal
