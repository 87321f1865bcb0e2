#include "pcomm/memory/storage.h"

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/memory/budget.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

absl::StatusOr<std::shared_ptr<Storage>> Storage::OnHeap(
    size_t size, Budget::Charge charge) {
  size_t room = size + kCacheLine;
  void* start = std::calloc(room, 1);
  if (start == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the heap has no room for ", size, " bytes"));
  }
  std::shared_ptr<void> owner(start, std::free);
  std::align(kCacheLine, size, start, room);
  return std::make_shared<Storage>(
      std::span(static_cast<std::byte*>(start), size), std::move(owner),
      std::move(charge));
}

}  // namespace pcomm::internal
