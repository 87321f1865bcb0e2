#include "tools/launch/placement.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"

namespace pcomm::launch {

absl::StatusOr<Binding> ParseBinding(std::string_view text) {
  const std::string name =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  if (name == "core") return Binding::kCore;
  if (name == "socket") return Binding::kSocket;
  if (name == "none") return Binding::kNone;
  return absl::InvalidArgumentError(
      absl::StrCat("ranks can be bound to core, socket or none, not ",
                   internal::Quoted(text)));
}

std::vector<std::vector<int>> PlaceRanks(Binding binding, int ranks,
                                         std::vector<Processor> allowed) {
  std::vector<std::pair<int, int>> cores;
  cores.reserve(allowed.size());
  for (const Processor& each : allowed) {
    cores.emplace_back(each.socket, each.core);
  }
  std::ranges::sort(cores);
  cores.erase(std::unique(cores.begin(), cores.end()), cores.end());
  std::ranges::sort(allowed, {}, &Processor::number);

  std::vector<std::vector<int>> places(ranks);
  // Ranks that are spread evenly over all cores fill each socket in proportion
  // to the cores that are allowed there.
  const bool spread =
      binding == Binding::kSocket || places.size() > cores.size();
  for (size_t rank = 0; rank < places.size(); ++rank) {
    const auto [socket, core] =
        cores[spread ? rank * cores.size() / places.size() : rank];
    for (const Processor& each : allowed) {
      if (binding != Binding::kNone && each.socket != socket) continue;
      if (binding == Binding::kCore && each.core != core) continue;
      places[rank].push_back(each.number);
    }
  }
  return places;
}

}  // namespace pcomm::launch
