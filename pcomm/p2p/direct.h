// The ways of moving a region's bytes that need no ring. Where one is not to be
// had, for whatever reason, the bytes go in chunks instead.

#ifndef PCOMM_P2P_DIRECT_H_
#define PCOMM_P2P_DIRECT_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "pcomm/carrier/carrier.h"
#include "pcomm/datatype/cursor.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/p2p/storage.h"

namespace pcomm::internal {

// Sets `opening` and `key`, if `peer` can be let into `part`.
inline void OpenTo(Carrier& carrier, int peer, const Part& part,
                   std::unique_ptr<Registration>& opening, std::string& key) {
  const std::optional<Slice> slice = part.SliceFor(carrier);
  if (!slice) return;
  absl::StatusOr<Registered> exposed =
      carrier.Expose(peer, *slice, /*token=*/0);
  if (!exposed.ok()) return;
  opening = std::move(exposed->exposure);
  key = std::move(exposed->key);
}

// Returns whether it could. `part` is what owns `bytes`, or nothing.
inline bool WriteThrough(RemoteMemory& window, Carrier& carrier,
                         const Bytes& bytes, const Part& part, size_t offset,
                         CopyCounts& counts) {
  if (std::byte* const mapped = window.mapped()) {
    Cursor(bytes).Gather({mapped + offset, bytes.size});
    counts.direct += bytes.size;
    return true;
  }
  const std::optional<Slice> slice = part.SliceFor(carrier);
  if (!slice) return false;
  window.Put(*slice, offset);
  counts.put += bytes.size;
  return true;
}

inline bool ReadThrough(const RemoteMemory& window, size_t offset, size_t size,
                        const Bytes& into, CopyCounts& counts) {
  if (window.mapped() == nullptr) return false;
  Cursor(into).Spread({window.mapped() + offset, size});
  counts.direct += size;
  return true;
}

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_DIRECT_H_
