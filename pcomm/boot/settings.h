// Settings are a job's options, completed from the environment.

#ifndef PCOMM_BOOT_SETTINGS_H_
#define PCOMM_BOOT_SETTINGS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/base/options.h"

namespace pcomm::internal {

struct Settings {
  Transport transport = Transport::kAuto;
  absl::Duration timeout = absl::InfiniteDuration();
  absl::Duration join_timeout = absl::Minutes(5);
  size_t memory_budget = kDefaultMemoryBudget;
  size_t unexpected_budget = kDefaultUnexpectedBudget;
  bool progress_thread = false;
  absl::Duration explain_after = absl::Minutes(1);
  absl::Duration host_timeout = kDefaultHostTimeout;
  bool summary = false;
  bool compression = true;  // Whether tagged messages may be compressed.
  // The MPI face checks its calls. With a seed, it also varies their order.
  bool check = false;
  std::optional<uint64_t> check_seed;
  std::string trace;  // It names the file, if there is to be a trace.
  std::string ucx_library = "libucp.so.0";
  std::string pmix_library;  // If it is empty, PmixLibraryFor chooses.
  // A join through MASTER_ADDR uses these. MASTER_PORT decides a port of 0.
  std::string job_id;
  uint16_t port = 0;
  // These variables begin as settings do, and mean nothing to pcomm.
  std::vector<std::string> unknown;
};

// `environment` is laid out as `environ`. Case and spaces in a value do not
// matter, and an empty one counts as unset. A misspelt setting is an error.
absl::StatusOr<Settings> ResolveSettings(const JobOptions& options,
                                         const char* const* environment);

// Does the same, but skips what is wrong. The result is enough to find the
// other ranks and tell them of the error.
Settings ValidSettings(const JobOptions& options,
                       const char* const* environment);

// Returns the name as PCOMM_TRANSPORT spells it.
std::string_view NameOf(Transport transport);

}  // namespace pcomm::internal

#endif  // PCOMM_BOOT_SETTINGS_H_
