#ifndef PCOMM_CHANNEL_CHANNEL_NAME_H_
#define PCOMM_CHANNEL_CHANNEL_NAME_H_

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace pcomm::internal {

inline constexpr size_t kMaxNameSize = 255;

// `of` says what has the name, as "channel" does.
inline absl::Status CheckName(std::string_view of, std::string_view name) {
  if (!name.empty() && name.size() <= kMaxNameSize) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a ", of, "'s name must have 1 to ", kMaxNameSize,
                   " bytes, but this one has ", name.size()));
}

// Identifies a named channel among those that a rank sends on, or receives on.
struct ChannelName {
  uint64_t group = 0;
  std::string name;
  int peer = 0;

  auto operator<=>(const ChannelName&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const ChannelName& self) {
    return Hash::combine(std::move(hash), self.group, self.name, self.peer);
  }
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_CHANNEL_NAME_H_
