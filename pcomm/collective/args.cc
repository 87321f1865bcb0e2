#include "pcomm/collective/args.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "pcomm/collective/erased.h"

namespace pcomm::collective_internal {
namespace {

// Says which arguments of a collective the user has chosen, and an error shows.
struct ArgsWording {
  std::string_view name;
  bool typed = false;
  bool counted = false;
  bool rooted = false;
};

// `collective` may have any value, because it can come from a peer.
ArgsWording WordingOf(Collective collective) {
  // The entries are in the order of the enumerators.
  static constexpr auto kWordings = std::to_array<ArgsWording>({
      {"Barrier"},
      {"Broadcast", true, true, true},
      {"Reduce", true, true, true},
      {"AllReduce", true, true},
      {"InclusiveScan", true, true},
      {"ExclusiveScan", true, true},
      {"ReduceScatter", true, true},
      {"Gather", true, true, true},
      {"AllGather", true, true},
      {"Scatter", true, true, true},
      {"AllToAll", true, true},
      {"GatherUneven", true, false, true},
      {"AllGatherUneven", true},
      {"ScatterUneven", true, false, true},
      {"AllToAllUneven", true},
      {"ReduceScatterUneven", true},
      {"Split"},
      {"PlanHalo", true},
      {"Reindex", true},
  });
  static_assert(kWordings.size() ==
                static_cast<size_t>(Collective::kReindex) + 1);
  const auto index = static_cast<size_t>(collective);
  return index < kWordings.size() ? kWordings[index]
                                  : ArgsWording{"an unknown collective"};
}

std::string Describe(const WireArgs& call, std::string_view type,
                     bool with_size) {
  const ArgsWording wording = WordingOf(call.collective);
  std::string text(wording.name);
  if (wording.typed) {
    const uint64_t count = call.size / std::max<uint64_t>(call.element_size, 1);
    absl::StrAppend(&text, " of ",
                    wording.counted ? absl::StrCat(count, " ") : "", type);
    if (with_size) absl::StrAppend(&text, " (", call.element_size, " bytes)");
  }
  if (const std::string_view name = NameOf(call.reduction); !name.empty()) {
    absl::StrAppend(&text, " with ", name);
  }
  if (wording.rooted) absl::StrAppend(&text, " at root ", call.root);
  return text;
}

std::string TypeNameOf(const WireArgs& call, ConstByteSpan message) {
  const ConstByteSpan bytes =
      call.name_size == 0
          ? ConstByteSpan(std::as_bytes(std::span(&call.type, 1)))
          : message.last(std::min<size_t>(call.name_size, message.size()));
  std::string name;
  for (const std::byte letter : bytes) {
    if (letter != std::byte{0}) name.push_back(static_cast<char>(letter));
  }
  return absl::CHexEscape(name);
}

}  // namespace

std::string_view NameOf(Collective collective) {
  return WordingOf(collective).name;
}

std::string DescribeArguments(const CollectiveArgs& args) {
  const std::string call =
      Describe(args.ToWire(), args.type->name(), /*with_size=*/false);
  return call.substr(std::min(NameOf(args.collective).size() + 1, call.size()));
}

absl::Status DisagreementError(int rank, const CollectiveArgs& mine, int peer,
                               const WireArgs& theirs, ConstByteSpan message) {
  const bool only_sizes_tell =
      TypeNameOf(theirs, message) == mine.type->name() &&
      theirs.element_size != mine.type->size();
  return absl::InvalidArgumentError(absl::StrCat(
      "the group's ranks disagree: rank ", rank, " calls ",
      Describe(mine.ToWire(), mine.type->name(), only_sizes_tell),
      ", but rank ", peer, " calls ",
      Describe(theirs, TypeNameOf(theirs, message), only_sizes_tell)));
}

absl::Status CheckRoot(int root, int size) {
  if (root >= 0 && root < size) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("there is no rank ", root,
                   " to be the root; the ranks are 0 to ", size - 1));
}

}  // namespace pcomm::collective_internal
