#ifndef PCOMM_WINDOW_ATTACHMENTS_H_
#define PCOMM_WINDOW_ATTACHMENTS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <span>

#include "absl/status/status.h"
#include "pcomm/window/piece.h"

namespace pcomm::window_internal {

// Lists the memory of this rank that is open to a window's accesses. It is
// thread-safe.
class Attachments {
 public:
  // Fails if the memory overlaps some that is attached.
  absl::Status Attach(std::span<std::byte> memory);

  // Returns false if no attached memory begins there.
  bool Detach(const void* address);

  // Returns whether each byte of a piece is attached. Its gaps need not be.
  bool Cover(const Piece& piece) const;

 private:
  bool CoverRow(int64_t first, int64_t end) const;
  bool CoverRuns(int64_t address, std::span<const Layout::Run> runs,
                 std::span<const Layout::Axis> axes) const;

  mutable std::mutex mutex_;
  std::map<int64_t, int64_t> ends_by_address_;
  // An empty attachment may lie within another, and only has to be detachable.
  std::multiset<int64_t> empty_;
};

// Returns the OutOfRange error of an access that is not covered.
absl::Status NotAttachedError(int target, int64_t offset, size_t size);

}  // namespace pcomm::window_internal

#endif  // PCOMM_WINDOW_ATTACHMENTS_H_
