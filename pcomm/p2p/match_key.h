#ifndef PCOMM_P2P_MATCH_KEY_H_
#define PCOMM_P2P_MATCH_KEY_H_

#include <array>
#include <compare>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/stable_hash.h"
#include "pcomm/peer/group_table.h"

namespace pcomm::internal {

// A message is matched by its key. A receive has a key too, in which the source
// and the tag may be wildcards.
struct MatchKey {
  static constexpr int kAnySource = -1;
  static constexpr int64_t kAnyTag = std::numeric_limits<int64_t>::min();

  // These are the engine's own contexts: for the answers to gets, for messages
  // to all, and for their answers. A loss there is reported to whoever waits
  // for the answer.
  static constexpr uint64_t kReplies = ~uint64_t{0};
  static constexpr uint64_t kToAll = kReplies - 1;
  static constexpr uint64_t kFromAll = kReplies - 2;
  static constexpr bool IsUsers(uint64_t context) { return context < kFromAll; }

  // A group has a context for each of these three kinds of traffic.
  static constexpr uint64_t MessagesOf(uint64_t group) { return group; }
  static constexpr uint64_t ExposuresOf(uint64_t group) { return group + 1; }
  static constexpr uint64_t HandlersOf(uint64_t group) { return group + 2; }
  static constexpr std::array<uint64_t, 3> ContextsOf(uint64_t group) {
    return {MessagesOf(group), ExposuresOf(group), HandlersOf(group)};
  }
  static constexpr uint64_t GroupOf(uint64_t context) {
    return context - context % kContextsPerGroup;
  }

  static constexpr int64_t TagOfHandler(std::string_view name) {
    return static_cast<int64_t>(StableHash(name) >> 1);
  }

  // Copies field by field. A plain copy loads two at once, and so waits if they
  // were just stored.
  constexpr MatchKey Copy() const { return {context, peer, tag}; }

  constexpr bool is_for_handler() const {
    return context == HandlersOf(GroupOf(context));
  }

  uint64_t context = 0;
  // This is the other rank, so in a send it names the destination.
  int peer = 0;
  int64_t tag = 0;

  auto operator<=>(const MatchKey&) const = default;
};

inline bool Matches(const MatchKey& pattern, const MatchKey& key) {
  return pattern.context == key.context &&
         (pattern.peer == key.peer || pattern.peer == MatchKey::kAnySource) &&
         (pattern.tag == key.tag || pattern.tag == MatchKey::kAnyTag);
}

// Returns the four patterns that match a message's key.
inline std::array<MatchKey, 4> PatternsOf(const MatchKey& key) {
  const auto [context, peer, tag] = key;
  return {{key,
           {context, MatchKey::kAnySource, tag},
           {context, peer, MatchKey::kAnyTag},
           {context, MatchKey::kAnySource, MatchKey::kAnyTag}}};
}

// Returns words like "rank 1 with tag 5".
inline std::string DescribeKey(const MatchKey& key) {
  const bool has_tag = key.tag != MatchKey::kAnyTag &&
                       key.context != MatchKey::kReplies &&
                       !key.is_for_handler();
  return absl::StrCat(key.peer == MatchKey::kAnySource
                          ? "any rank"
                          : absl::StrCat("rank ", key.peer),
                      has_tag ? absl::StrCat(" with tag ", key.tag) : "");
}

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_MATCH_KEY_H_
