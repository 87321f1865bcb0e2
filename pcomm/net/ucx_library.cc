#include "pcomm/net/ucx_library.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <iterator>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/net/ucx_log.h"

namespace pcomm::internal {
namespace {

constexpr std::pair<unsigned, unsigned> kOldestVersion = {1, kOldestUcxMinor};

// UCX reads these while it loads, from the environment alone.
constexpr std::pair<const char*, const char*> kLoadTimeSettings[] = {
    {"UCX_MEM_EVENTS", "n"},
    {"UCX_DEBUG_SIGNO", "0"},
    {"UCX_HANDLE_ERRORS", "none"},
    {"UCX_LOG_FILE", "stderr"},
};

// dlopen searches the run path of its caller. A sanitizer intercepts the call,
// and is then the caller itself, so this searches that path by hand.
std::string FindInRunPath(const std::string& file) {
  Dl_info unused = {};
  void* own_object = nullptr;
  Dl_serinfo size = {};
  if (dladdr1(&kOldestVersion, &unused, &own_object, RTLD_DL_LINKMAP) == 0 ||
      dlinfo(own_object, RTLD_DI_SERINFOSIZE, &size) != 0) {
    return file;
  }
  std::vector<Dl_serinfo> memory(size.dls_size / sizeof size + 1, size);
  if (dlinfo(own_object, RTLD_DI_SERINFO, memory.data()) != 0) return file;
  for (const Dl_serpath& folder :
       std::span(&memory[0].dls_serpath[0], size.dls_cnt)) {
    std::string path = absl::StrCat(folder.dls_name, "/", file);
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  return file;
}

// An installation's MPI libraries have a copy of UCX under other names, which
// cannot clash with the program's own; see tools/package/private.sh.
constexpr char kUsualFile[] = "libucp.so.0";
constexpr char kPrivateFile[] = "pcomm-libucp.so.0";
constexpr char kPrivateSymbolPrefix[] = "pcomm.";

std::string PreferPrivateCopy(const std::string& file) {
  if (file != kUsualFile) return file;
  const std::string path = FindInRunPath(kPrivateFile);
  return path == kPrivateFile ? file : path;
}

// Sets `loaded_here` if this call loads UCX with those settings.
absl::StatusOr<void*> Open(const std::string& file, bool& loaded_here) {
  // Changing the environment is unsafe beside threads that read it; do it once.
  if (void* const loaded = dlopen(file.c_str(), RTLD_NOW | RTLD_NOLOAD)) {
    return loaded;
  }
  std::vector settings(std::begin(kLoadTimeSettings),
                       std::end(kLoadTimeSettings));
  // UCX also takes plug-ins from where it was first installed. Those would
  // bring the original along.
  const std::string plug_ins = file.substr(0, file.rfind('/')) + "/ucx";
  if (file.ends_with(kPrivateFile))
    settings.emplace_back("UCX_MODULE_DIR", plug_ins.c_str());
  std::vector<const char*> added;
  for (const auto& [name, value] : settings) {
    if (getenv(name) == nullptr && setenv(name, value, 0) == 0) {
      added.push_back(name);
    }
  }
  void* library = dlopen(file.c_str(), RTLD_NOW);
  if (library == nullptr) {
    library = dlopen(file.find('/') == file.npos ? FindInRunPath(file).c_str()
                                                 : file.c_str(),
                     RTLD_NOW);
  }
  for (const char* name : added) unsetenv(name);
  if (library != nullptr) {
    loaded_here = true;
    return library;
  }
  return absl::FailedPreconditionError(
      absl::StrCat("UCX is needed but cannot be loaded (", dlerror(),
                   "); install UCX 1.19 or later, or set PCOMM_UCX_LIBRARY to "
                   "its libucp.so.0"));
}

template <typename Function>
void Resolve(void* library, const char* name, Function*& function,
             const char*& missing) {
  // The name and the type come from one declaration in UCX's header.
  void* symbol = dlsym(library, name);
  if (symbol == nullptr)
    symbol = dlsym(library, absl::StrCat(kPrivateSymbolPrefix, name).c_str());
  function = reinterpret_cast<Function*>(symbol);
  if (function == nullptr) missing = name;
}

}  // namespace

absl::StatusOr<UcxLibrary> UcxLibrary::Load(const std::string& file) {
  static std::mutex mutex;
  static bool loaded_here = false;
  const std::lock_guard lock(mutex);
  PCOMM_ASSIGN_OR_RETURN(void* const library,
                         Open(PreferPrivateCopy(file), loaded_here));
  UcxLibrary ucx;
  const char* missing = nullptr;
#define PCOMM_RESOLVE(name) Resolve(library, #name, ucx.name, missing);
  PCOMM_UCX_FUNCTIONS(PCOMM_RESOLVE)
#undef PCOMM_RESOLVE
  std::pair<unsigned, unsigned> version = kOldestVersion;
  if (unsigned release = 0; ucx.ucp_get_version != nullptr) {
    ucx.ucp_get_version(&version.first, &version.second, &release);
  }
  if (version >= kOldestVersion && missing == nullptr) {
    ucx.version = version;
    WatchUcxLog(ucx, loaded_here);
    return ucx;
  }
  return absl::FailedPreconditionError(absl::StrCat(
      Quoted(file),
      version < kOldestVersion
          ? absl::StrCat(" is UCX ", version.first, ".", version.second)
          : absl::StrCat(" lacks ", missing),
      "; set PCOMM_UCX_LIBRARY to the libucp.so.0 of UCX 1.19 or later"));
}

absl::Status UcxLibrary::Check(ucs_status_t status,
                               std::string_view action) const {
  if (status == UCS_OK) return absl::OkStatus();
  const bool shortage =
      status == UCS_ERR_NO_MEMORY || status == UCS_ERR_EXCEEDS_LIMIT;
  return absl::Status(
      shortage ? absl::StatusCode::kResourceExhausted
               : absl::StatusCode::kUnavailable,
      absl::StrCat("UCX cannot ", action, ": ", ucs_status_string(status)));
}

}  // namespace pcomm::internal
