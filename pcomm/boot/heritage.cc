#include "pcomm/boot/heritage.h"

#include <unistd.h>

#include <cstdlib>
#include <initializer_list>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "pcomm/base/stable_hash.h"

namespace pcomm::internal {
namespace {

constexpr char kClaimsVariable[] = "PCOMM_JOINED";

std::string TextOf(const char* variable) {
  const char* const value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

// Returns whether another process has claimed the variables. They count as
// unset if the first is.
bool Claim(std::initializer_list<const char*> variables) {
  if (TextOf(*variables.begin()).empty()) return false;
  std::string values;
  for (const char* variable : variables)
    absl::StrAppend(&values, variable, "=", TextOf(variable), "\n");
  const std::string digest = absl::StrCat(absl::Hex(StableHash(values)), ":");
  const std::string own = absl::StrCat(digest, getpid());
  const std::string claims = TextOf(kClaimsVariable);
  for (const std::string_view claim : absl::StrSplit(claims, ',')) {
    if (claim.starts_with(digest)) return claim != own;
  }
  setenv(kClaimsVariable, absl::StrCat(claims, own, ",").c_str(),
         /*replace=*/1);
  return false;
}

}  // namespace

Heritage ClaimLaunchersVariables() {
  // Threads that join at once read the environment only after this.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return {.own_launcher = Claim({"PCOMM_LAUNCHER", "PCOMM_RANK"}),
          .pmi = Claim({"PMI_FD", "PMI_RANK", "PMI_SIZE"}),
          .pmix = Claim({"PMIX_NAMESPACE", "PMIX_RANK"}),
          .variables =
              Claim({"RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT",
                     "PCOMM_JOB_ID", "PCOMM_PORT", "TORCHELASTIC_RUN_ID"})};
}

}  // namespace pcomm::internal
