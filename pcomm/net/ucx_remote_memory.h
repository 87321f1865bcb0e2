// These open a block to a peer, and write into a peer's block.
//
// Every key names a registration in the reader's Inbox, so that the writer can
// always send chunks. Where the reader can take puts, it names their target
// too.

#ifndef PCOMM_NET_UCX_REMOTE_MEMORY_H_
#define PCOMM_NET_UCX_REMOTE_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "absl/status/statusor.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/memory/pool.h"
#include "pcomm/net/ucx_link.h"

namespace pcomm::internal {

struct PutTarget {
  uint64_t segment = 0;
  std::string packed_key = {};  // It is empty if the reader takes no puts.
  uint64_t address = 0;
  uint64_t size = 0;
  static auto Fields(auto& s) {
    return std::tie(s.segment, s.packed_key, s.address, s.size);
  }
};

struct UcxKey {
  uint64_t registration = 0;
  PutTarget puts = {};
  static auto Fields(auto& s) { return std::tie(s.registration, s.puts); }
};

// Returns nothing if the link takes no puts. It stops taking them if `slice`
// cannot be registered.
std::optional<PutTarget> OfferPuts(UcxLink& link, const Slice& slice);

// `key` is a UcxKey. The result must not write once the link is destroyed.
absl::StatusOr<std::unique_ptr<RemoteMemory>> AttachRemoteMemory(
    UcxLink& link, std::string_view key, size_t size);

}  // namespace pcomm::internal

#endif  // PCOMM_NET_UCX_REMOTE_MEMORY_H_
