// Asks the kernel where this thread may run, and narrows that.

#ifndef PCOMM_TOOLS_LAUNCH_AFFINITY_H_
#define PCOMM_TOOLS_LAUNCH_AFFINITY_H_

#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tools/launch/placement.h"

namespace pcomm::launch {

// Returns the processors that this thread may run on, in rising order.
absl::StatusOr<std::vector<int>> AllowedProcessors();

// Looks the processors up in sysfs. Some sandboxes hide the topology, and then
// each counts as a core of socket 0.
std::vector<Processor> ReadTopology(
    std::span<const int> numbers,
    std::string_view folder = "/sys/devices/system/cpu");

// Confines this thread, and all that it starts, to at least one processor.
absl::Status BindTo(std::span<const int> numbers);

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_AFFINITY_H_
