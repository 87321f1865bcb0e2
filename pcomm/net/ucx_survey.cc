#include "pcomm/net/ucx_survey.h"

#include <dlfcn.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/net/ucx_context.h"
#include "pcomm/net/ucx_library.h"

namespace pcomm::internal {

absl::StatusOr<UcxSurvey> SurveyUcx(const UcxOptions& options) {
  PCOMM_ASSIGN_OR_RETURN(const UcxLibrary ucx,
                         UcxLibrary::Load(options.library));
  unsigned version[3] = {};
  ucx.ucp_get_version(&version[0], &version[1], &version[2]);
  Dl_info loaded = {};
  const bool has_file =
      dladdr(reinterpret_cast<void*>(ucx.ucp_get_version), &loaded) != 0;
  UcxSurvey survey = {
      absl::StrJoin(version, "."),
      has_file ? std::filesystem::path(loaded.dli_fname).lexically_normal()
               : "an unknown file"};
  const auto context = UcxContext::Create(options);
  if (!context.ok()) {
    survey.devices = context.status();
    return survey;
  }
  for (const auto& [transport, device] : (*context)->resources()) {
    survey.devices->push_back(absl::StrCat(transport, "/", device));
  }
  survey.has_cards = (*context)->ordering_facts().has_cards;
  survey.why_no_cards = (*context)->why_no_cards();
  return survey;
}

}  // namespace pcomm::internal
