#include "pcomm/boot/foreign_variables.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace pcomm::internal {
namespace {

// For each Service named pcomm or pcomm-x, Kubernetes gives every pod variables
// like PCOMM_X_SERVICE_HOST, PCOMM_X_PORT=tcp://.. and
// PCOMM_X_PORT_80_TCP_ADDR.
bool IsServiceLink(std::string_view name, std::string_view value) {
  constexpr std::string_view kPort = "_PORT_";
  for (size_t at = name.find(kPort); at != name.npos;
       at = name.find(kPort, at + 1)) {
    const std::string_view rest = name.substr(at + kPort.size());
    if (!rest.empty() && absl::ascii_isdigit(rest[0])) return true;
  }
  return name.ends_with("_SERVICE_HOST") ||
         absl::StrContains(name, "_SERVICE_PORT") ||
         (name.ends_with("_PORT") && absl::StrContains(value, "://"));
}

// Adding, dropping or changing a letter is one edit, and so is swapping two.
bool AreWithinEdits(std::string_view a, std::string_view b, int edits) {
  const auto [in_a, in_b] = std::ranges::mismatch(a, b);
  a.remove_prefix(in_a - a.begin());
  b.remove_prefix(in_b - b.begin());
  if (a.empty() || b.empty()) return std::ssize(a) + std::ssize(b) <= edits;
  if (edits-- == 0) return false;
  const bool are_swapped =
      a.size() > 1 && b.size() > 1 && a[0] == b[1] && a[1] == b[0];
  return AreWithinEdits(a.substr(1), b, edits) ||
         AreWithinEdits(a, b.substr(1), edits) ||
         AreWithinEdits(a.substr(1), b.substr(1), edits) ||
         (are_swapped && AreWithinEdits(a.substr(2), b.substr(2), edits));
}

}  // namespace

bool IsForAnotherReader(std::string_view name, std::string_view value) {
  constexpr std::string_view kOfTools[] = {
      "PCOMM_APPNUM", "PCOMM_CACHE",    "PCOMM_CLUSTER_LAUNCHER",
      "PCOMM_JOINED", "PCOMM_LAUNCHER", "PCOMM_MPI_PREFIX",
      "PCOMM_PREFIX", "PCOMM_RANK",     "PCOMM_SIZE"};
  // CMake and environment modules say with these where a package is.
  constexpr std::string_view kOfPackages[] = {"PCOMM_DIR", "PCOMM_HOME",
                                              "PCOMM_ROOT", "PCOMM_VERSION"};
  return std::ranges::count(kOfTools, name) +
                 std::ranges::count(kOfPackages, name) >
             0 ||
         name.starts_with("PCOMM_TEST_") || IsServiceLink(name, value);
}

bool IsMisspellingOf(std::string_view name, std::string_view setting) {
  // Two edits make another word of a short one.
  constexpr size_t kShort = std::string_view("PCOMM_JOB_ID").size();
  return AreWithinEdits(name, setting, setting.size() > kShort ? 2 : 1);
}

}  // namespace pcomm::internal
