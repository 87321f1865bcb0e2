// This library makes the dynamic loader take the installation's MPI libraries
// wherever a process asks for MPICH's, whatever its RPATH says. LD_AUDIT names
// it; see rtld-audit(7).
//
// LD_PRELOAD would do that too. But it would load MPI into every shell that a
// rank starts, bind a program of one ABI to the functions of the other, and
// come before a profiler's wrappers and AddressSanitizer.
//
// It lives in lib/pcomm, and uses no library at all. An auditor would get a
// second copy of glibc, which makes programs abort under valgrind.

#include <link.h>

#include <climits>
#include <cstdint>

namespace {

constexpr const char* kLibraries[] = {
    "libmpi.so.12",   "libmpifort.so.12",   "libmpi_abi.so.1",
    "libmpich.so.12", "libmpichfort.so.12",
};

// This begins with the installation's lib/, and has room for a name after that.
char answer[PATH_MAX + NAME_MAX];
char* end_of_folder = nullptr;

// Returns what follows `prefix`, or null if the text does not start with it.
const char* After(const char* prefix, const char* text) {
  while (*prefix != '\0') {
    if (*prefix++ != *text++) return nullptr;
  }
  return text;
}

// Takes the folder from the last entry of the list that names this library.
void FindFolderIn(const char* auditors) {
  const char* entry = auditors;
  for (const char* at = auditors; *at != '\0'; ++at) {
    if (*at == ':') entry = at + 1;
    if (After("pcomm/libredirect.so", at) == nullptr || at - entry >= PATH_MAX)
      continue;
    end_of_folder = answer;
    for (const char* from = entry; from != at;) *end_of_folder++ = *from++;
  }
}

// The loader gives a constructor the arguments of `main`.
[[gnu::constructor]] void FindFolder(int /*argc*/, char** /*argv*/,
                                     char** environment) {
  for (; *environment != nullptr; ++environment) {
    if (const char* auditors = After("LD_AUDIT=", *environment))
      FindFolderIn(auditors);
  }
}

}  // namespace

// The loader gives these their names and types.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

unsigned la_version(unsigned version) {
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

// The loader holds its lock until it has copied the answer.
char* la_objsearch(const char* wanted, uintptr_t* /*cookie*/, unsigned flag) {
  if (flag != LA_SER_ORIG || end_of_folder == nullptr)
    return const_cast<char*>(wanted);
  const char* name = wanted;
  for (const char* at = wanted; *at != '\0'; ++at) {
    if (*at == '/') name = at + 1;
  }
  for (const char* library : kLibraries) {
    const char* const rest = After(library, name);
    if (rest == nullptr || *rest != '\0') continue;
    char* to = end_of_folder;
    while (name <= rest) *to++ = *name++;
    return answer;
  }
  return const_cast<char*>(wanted);
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
