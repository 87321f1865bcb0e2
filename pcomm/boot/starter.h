#ifndef PCOMM_BOOT_STARTER_H_
#define PCOMM_BOOT_STARTER_H_

#include <string>

#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/boot/settings.h"

namespace pcomm::internal {

// Begins a join through whatever started this process: `pcomm run`, a launcher
// with PMI or PMIx, or one that sets RANK and WORLD_SIZE. With none, or none
// but those that an ancestor has joined through, the job has one rank. The k-th
// calls of all ranks meet each other; drop each result before the next call.
absl::StatusOr<Bootstrap> BootstrapFromStarter(const Settings& settings);

// Returns which of its launcher's programs this rank runs, counting from 0.
int ApplicationNumber();

// Tells the launcher that this rank is about to exit on purpose. Its code then
// becomes the job's, although the ranks that notice may exit before it.
void AnnounceAbort(int exit_code);

// Returns the library that the settings name, or else that of the mpirun which
// started this process, or else the dynamic loader's.
std::string PmixLibraryFor(const Settings& settings);

}  // namespace pcomm::internal

#endif  // PCOMM_BOOT_STARTER_H_
