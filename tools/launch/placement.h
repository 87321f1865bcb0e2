// Chooses the processors that each rank may run on.

#ifndef PCOMM_TOOLS_LAUNCH_PLACEMENT_H_
#define PCOMM_TOOLS_LAUNCH_PLACEMENT_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/launch/options.h"

namespace pcomm::launch {

// A processor is one hardware thread, as the kernel numbers them.
struct Processor {
  int number = 0;
  int socket = 0;
  // The threads of a core share this, and it orders the cores of a socket.
  int core = 0;
};

// Takes a binding's name in any case, with or without spaces around it.
absl::StatusOr<Binding> ParseBinding(std::string_view text);

// Returns each rank's processors by number, in rising order. `allowed` may be
// in any order, but not empty.
std::vector<std::vector<int>> PlaceRanks(Binding binding, int ranks,
                                         std::vector<Processor> allowed);

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_PLACEMENT_H_
