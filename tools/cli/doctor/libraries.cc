#include "tools/cli/doctor/libraries.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "pcomm/boot/starter.h"
#include "pcomm/net/ucx_survey.h"

namespace pcomm::cli {
namespace {

// The caller names the type that the library's header declares.
template <typename Function>
Function* Find(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

std::string FileOf(void* library) {
  link_map* loaded = nullptr;
  return dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0
             ? std::filesystem::path(loaded->l_name).lexically_normal()
             : "an unknown file";
}

Finding ExamineDevices(const internal::UcxSurvey& ucx) {
  if (!ucx.devices.ok()) {
    return {"devices", std::string(ucx.devices.status().message()),
            "`ucx_info -d` lists what UCX_TLS and UCX_NET_DEVICES can name"};
  }
  std::string remedy = ucx.why_no_cards;
  if (remedy.empty() && !ucx.has_cards) {
    remedy =
        "none does RDMA; if there is a card, see that `ibv_devinfo` shows it "
        "active and that UCX has verbs";
  }
  return {"devices", absl::StrJoin(*ucx.devices, ", "), remedy};
}

Finding ExaminePmix(const std::string& file) {
  void* const library = dlopen(file.c_str(), RTLD_NOW);
  auto* const version = library == nullptr
                            ? nullptr
                            : Find<const char*()>(library, "PMIx_Get_version");
  if (version == nullptr) {
    return {"PMIx", absl::StrCat("not loaded: ", dlerror()),
            "only mpirun and srun need it; if they do not find it either, set "
            "PCOMM_PMIX_LIBRARY to their libpmix.so.2"};
  }
  const std::string_view text = version();
  return {"PMIx", absl::StrCat(text.substr(0, text.find(" (")), " in ",
                               FileOf(library))};
}

}  // namespace

std::vector<Finding> ExamineLibraries(const internal::Settings& settings) {
  std::vector<Finding> findings;
  if (const auto ucx = internal::SurveyUcx(
          {.library = settings.ucx_library, .transport = settings.transport});
      ucx.ok()) {
    findings.push_back({"UCX", absl::StrCat(ucx->version, " in ", ucx->file)});
    findings.push_back(ExamineDevices(*ucx));
  } else {
    findings.push_back({"UCX", "not usable, so a job is limited to one host",
                        std::string(ucx.status().message())});
  }
  findings.push_back(ExaminePmix(internal::PmixLibraryFor(settings)));
  return findings;
}

}  // namespace pcomm::cli
