#ifndef PCOMM_CHANNEL_CHANNEL_NAME_H_
#define PCOMM_CHANNEL_CHANNEL_NAME_H_

#include <compare>
#include <cstdint>
#include <string>
#include <utility>

namespace pcomm::internal {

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
