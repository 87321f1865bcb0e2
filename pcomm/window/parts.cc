#include "pcomm/window/parts.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/call.h"
#include "pcomm/core/group.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/ring/layout.h"
#include "pcomm/window/guards.h"

namespace pcomm::window_internal {
namespace {

using collective_internal::ArgumentCheck;
using collective_internal::Collective;
using internal::RoundUp;

constexpr size_t kPage = 4096;

// This is what the other members hear of an offer. It has no padding.
struct Notice {
  uint64_t size;
  int64_t unit;
  uint32_t source;
  uint32_t wants_no_gaps;
};

absl::Status RunUnchecked(GroupState& group, Collective collective,
                          collective_internal::CollectiveBuffers buffers,
                          const Deadline& deadline) {
  return Perform(&group,
                 collective_internal::CollectiveCall{
                     .collective = collective,
                     .type = internal::ElementType::Of<uint8_t>(),
                     .buffers = buffers,
                     .check = ArgumentCheck::kSkip},
                 deadline);
}

template <typename T>
absl::StatusOr<std::vector<T>> GatherFromMembers(GroupState& group, T own,
                                                 const Deadline& deadline) {
  std::vector<T> all(SizeOf(&group));
  PCOMM_RETURN_IF_ERROR(
      RunUnchecked(group, Collective::kAllGather,
                   {std::as_writable_bytes(std::span(&own, 1)),
                    std::as_writable_bytes(std::span(all))},
                   deadline));
  return all;
}

// Returns an error on every member if any passes one.
absl::Status AgreeOnMemory(GroupState& group, const absl::Status& own,
                           const Deadline& deadline) {
  PCOMM_ASSIGN_OR_RETURN(const std::vector<absl::StatusCode> codes,
                         GatherFromMembers(group, own.code(), deadline));
  PCOMM_RETURN_IF_ERROR(own);
  for (size_t member = 0; member < codes.size(); ++member) {
    if (codes[member] == absl::StatusCode::kOk) continue;
    return {codes[member], absl::StrCat("rank ", member,
                                        " could not get the window's memory")};
  }
  return absl::OkStatus();
}

// Gives `parts` a block of `size` zeroed bytes that the neighbours share.
absl::Status ShareBlock(GroupState& group, size_t size, Parts& parts,
                        const Deadline& deadline) {
  const int first = parts.neighbours.front();
  internal::HostMemoryKey key;
  absl::StatusOr<internal::Handle<internal::HostMemoryState>> block = nullptr;
  if (first == RankIn(&group))
    block = AllocateHostMemory(group, size, parts.neighbours, key);
  if (!block.ok()) key = {};
  PCOMM_ASSIGN_OR_RETURN(const auto keys,
                         GatherFromMembers(group, key, deadline));
  if (first != RankIn(&group) && keys[first].size > 0)
    block = MapHostMemory(group, Rank(first), size, keys[first], deadline);
  absl::Status agreed = AgreeOnMemory(
      group,
      internal::InContext(
          absl::StrCat("a window of ", size, " bytes on this host"),
          block.status()),
      deadline);
  if (block.ok()) parts.host_memory = *std::move(block);
  if (parts.host_memory == nullptr) {
    return agreed.ok()
               ? absl::DataLossError("no key has come for the window's memory")
               : agreed;
  }
  if (!agreed.ok()) NoteUnused(*parts.host_memory);
  return agreed;
}

absl::Status AllocateParts(GroupState& group, bool has_gaps, Parts& parts,
                           const Deadline& deadline) {
  constexpr size_t kBeyondAnyMemory = size_t{1} << 62;
  PCOMM_ASSIGN_OR_RETURN(const std::vector<int> hosts, HostsOf(&group));
  for (int member = 0; member < std::ssize(hosts); ++member) {
    if (hosts[member] == hosts[RankIn(&group)])
      parts.neighbours.push_back(member);
  }
  const auto room_for = [&](int member) {
    return RoundUp(std::min(parts.of_members[member].size, kBeyondAnyMemory),
                   has_gaps ? kPage : 1);
  };
  const size_t guards = Guards::SizeFor(parts.neighbours.size(), hosts.size());
  // The block need not begin a page, but the first part does.
  size_t size = guards + kPage;
  for (const int member : parts.neighbours)
    size = std::min(size + room_for(member), kBeyondAnyMemory);
  PCOMM_RETURN_IF_ERROR(ShareBlock(group, size, parts, deadline));
  parts.guards = AddressOf(*parts.host_memory);
  std::byte* next = parts.guards + guards;
  next += -std::bit_cast<uintptr_t>(next) % kPage;
  for (const int member : parts.neighbours) {
    Part& part = parts.of_members[member];
    if (part.size > 0 || !has_gaps) part.address = next;
    next += room_for(member);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Parts> GatherParts(GroupState& group, const Offer& offer,
                                  const Deadline& deadline) {
  Parts parts;
  // This comes first, so that no other member succeeds if it fails.
  if (offer.source != Source::kAllocated) {
    PCOMM_ASSIGN_OR_RETURN(
        parts.own_memory,
        internal::Storage::OnHeap(Guards::SizeFor(1, SizeOf(&group))));
  }
  const Notice own = {offer.size, offer.unit,
                      static_cast<uint32_t>(offer.source),
                      offer.wants_no_gaps ? 1U : 0U};
  PCOMM_ASSIGN_OR_RETURN(const std::vector<Notice> notices,
                         GatherFromMembers(group, own, deadline));
  bool has_gaps = true;
  for (const Notice& notice : notices) {
    if (notice.source != own.source) {
      return absl::InvalidArgumentError(
          "the ranks ask for different kinds of window");
    }
    parts.of_members.push_back({nullptr, notice.size, notice.unit});
    has_gaps &= notice.wants_no_gaps == 0;
  }
  if (offer.source == Source::kAllocated) {
    PCOMM_RETURN_IF_ERROR(AllocateParts(group, has_gaps, parts, deadline));
    return parts;
  }
  parts.neighbours = {RankIn(&group)};
  parts.of_members[RankIn(&group)].address = offer.address;
  parts.guards = parts.own_memory->bytes().data();
  return parts;
}

absl::Status Meet(GroupState& group, const Deadline& deadline) {
  return RunUnchecked(group, Collective::kBarrier, {}, deadline);
}

}  // namespace pcomm::window_internal
