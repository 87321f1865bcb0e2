// This library makes the dynamic loader take the installation's MPI libraries
// wherever a process asks for MPICH's, whatever its RPATH says. LD_AUDIT names
// it; see rtld-audit(7).
//
// LD_PRELOAD would do that too. But it would load MPI into every shell that a
// rank starts, bind a program of one ABI to the functions of the other, and
// come before a profiler's wrappers and AddressSanitizer.
//
// It lives in lib/pcomm, and uses nothing but glibc.

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstring>

namespace {

constexpr std::array kLibraries = {
    "libmpi.so.12",   "libmpifort.so.12",   "libmpi_abi.so.1",
    "libmpich.so.12", "libmpichfort.so.12",
};

// Returns where the file's own name begins.
const char* NameIn(const char* path) {
  const char* const slash = std::strrchr(path, '/');
  return slash == nullptr ? path : slash + 1;
}

}  // namespace

// The loader gives these their names and types.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

unsigned la_version(unsigned version) {
  return std::min<unsigned>(version, LAV_CURRENT);
}

char* la_objsearch(const char* wanted, uintptr_t* /*cookie*/, unsigned flag) {
  // The loader holds its lock until it has copied the answer.
  static std::array<char, PATH_MAX> path;
  const char* const name = NameIn(wanted);
  const auto is_wanted = [&](const char* library) {
    return std::strcmp(library, name) == 0;
  };
  Dl_info self = {};
  if (flag != LA_SER_ORIG || std::ranges::none_of(kLibraries, is_wanted) ||
      dladdr(&path, &self) == 0) {
    return const_cast<char*>(wanted);
  }
  std::snprintf(path.data(), path.size(), "%.*s../%s",
                static_cast<int>(NameIn(self.dli_fname) - self.dli_fname),
                self.dli_fname, name);
  return path.data();
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
