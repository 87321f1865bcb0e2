// For tools/starters: a PMIx library that forwards to the real one, but with
// which rank 2 reads so late that the others could have exited.

#include <dlfcn.h>

#include <chrono>
#include <cstdlib>
#include <string_view>
#include <thread>

#include "pcomm/boot/pmix/abi.h"

namespace pcomm::internal::pmix {

extern "C" Code PMIx_Get(const Process* owner, const char* key,
                         const Info* infos, size_t count, Value** value) {
  const char* const rank = std::getenv("PMIX_RANK");
  if (rank != nullptr && rank == std::string_view("2") && owner != nullptr &&
      owner->rank == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(400));
  }
  // abi.h has the type that belongs to the name.
  const auto get =
      reinterpret_cast<decltype(Functions::get)>(dlsym(RTLD_NEXT, "PMIx_Get"));
  return get(owner, key, infos, count, value);
}

}  // namespace pcomm::internal::pmix
