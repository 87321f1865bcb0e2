#include "tools/mpi/installation.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "pcomm/base/errors.h"

namespace pcomm::mpi_tools {

absl::Status UseInstalledMpi() {
  std::error_code unused;
  const std::string redirect =
      std::filesystem::read_symlink("/proc/self/exe", unused)
          .parent_path()
          .parent_path() /
      "lib/pcomm/libredirect.so";
  if (access(redirect.c_str(), R_OK) != 0) {
    return absl::InternalError(absl::StrCat("the installation lacks ",
                                            internal::Quoted(redirect),
                                            "; run tools/install again"));
  }
  if (absl::StrContains(redirect, ':')) {
    return absl::InternalError(
        absl::StrCat("LD_AUDIT cannot name ", internal::Quoted(redirect),
                     "; move the installation to a path without a colon"));
  }
  // Of several auditors the last has its way.
  const char* const inherited = std::getenv("LD_AUDIT");
  std::vector<std::string> auditors = absl::StrSplit(
      inherited == nullptr ? "" : inherited, ':', absl::SkipEmpty());
  std::erase(auditors, redirect);
  auditors.push_back(redirect);
  if (setenv("LD_AUDIT", absl::StrJoin(auditors, ":").c_str(), 1) != 0)
    return internal::SystemError("set LD_AUDIT");
  return absl::OkStatus();
}

}  // namespace pcomm::mpi_tools
