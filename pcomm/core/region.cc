#include "pcomm/core/region.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/carrier/storage_access.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/states.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/memory/storage.h"
#include "pcomm/ring/layout.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::internal {
namespace {

absl::StatusOr<std::shared_ptr<Storage>> AllocateCommitted(const Call& call,
                                                           size_t count,
                                                           size_t element_size,
                                                           RegionReach reach) {
  if (count > kMaxRingBytes / element_size) {
    return absl::ResourceExhaustedError("that is over the limit of 1 TiB");
  }
  Carrier& carrier = reach == RegionReach::kAnyPeer
                         ? call->home()
                         : call->peers().CarrierTo(call->peers().rank());
  PCOMM_ASSIGN_OR_RETURN(
      std::shared_ptr<Storage> storage,
      AllocateStorage(carrier, call->budget(), count * element_size));
  PCOMM_RETURN_IF_ERROR(call->progress().Commit(*storage->block(), kDoNotWait));
  return storage;
}

Handle<RegionState> NewRegion(const HandleState& owner,
                              std::shared_ptr<Storage> storage,
                              RegionOrigin origin) {
  const size_t size = storage->bytes().size();
  return Handle<RegionState>(
      new RegionState{owner, Buffer::In(std::move(storage), 0, size), origin});
}

}  // namespace

void Drop(RegionState* region) {
  region->runtime->Release(std::move(region->buffer.storage));
  delete region;
}

absl::StatusOr<Handle<RegionState>> AllocateRegion(GroupState* group,
                                                   size_t count,
                                                   size_t element_size,
                                                   RegionReach reach) {
  PCOMM_ENTER(call, group);
  call.KeepQuiet();
  PCOMM_RETURN_IF_ERROR(call->status());
  absl::StatusOr<std::shared_ptr<Storage>> storage =
      AllocateCommitted(call, count, element_size, reach);
  if (storage.ok()) {
    return NewRegion(*group, *std::move(storage), RegionOrigin::kLibrary);
  }
  call->progress().Scrub();
  return InContext(absl::StrCat("a region of ", count, " elements"),
                   storage.status());
}

absl::StatusOr<Handle<RegionState>> AdoptRegion(
    GroupState* group, std::span<std::byte> bytes, RegionOrigin origin,
    absl::FunctionRef<std::shared_ptr<void>()> take_owner) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(group));
  return NewRegion(*group, std::make_shared<Storage>(bytes, take_owner()),
                   origin);
}

absl::StatusOr<std::shared_ptr<void>> OwnerOf(const RegionState* region,
                                              RegionOrigin origin) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(region));
  if (region->origin != origin) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the region was not made from ",
        origin == RegionOrigin::kVector ? "a vector" : "an array"));
  }
  const Storage& storage = *region->buffer.storage;
  if (region->buffer.size != storage.bytes().size()) {
    return absl::FailedPreconditionError(
        "the region is only a part; join its parts first");
  }
  return storage.owner();
}

std::span<std::byte> BytesOf(const RegionState* region) {
  if (region == nullptr) return {};
  return {region->buffer.data, region->buffer.size};
}

absl::StatusOr<Buffer> BufferOf(const RegionState* region,
                                const ElementType& type, const Runtime* job) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(region));
  if (region->runtime.get() != job) {
    return absl::InvalidArgumentError("the region belongs to another Job");
  }
  Buffer buffer = region->buffer;
  buffer.type = &type;
  return buffer;
}

absl::StatusOr<Buffer> PartOf(const absl::StatusOr<Buffer>& whole,
                              size_t offset, size_t count) {
  PCOMM_RETURN_IF_ERROR(whole.status());
  const size_t element_size = whole->type->size();
  const size_t available = whole->size / element_size;
  if (offset > available || count > available - offset) {
    return absl::InvalidArgumentError(
        absl::StrCat(count, " elements at ", offset,
                     " are outside the region's ", available));
  }
  return whole->Part(offset * element_size, count * element_size);
}

absl::StatusOr<Handle<RegionState>> SplitRegion(RegionState* region, size_t at,
                                                size_t element_size) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(region));
  Buffer& buffer = region->buffer;
  if (at > buffer.size / element_size) {
    return absl::InvalidArgumentError(
        absl::StrCat("a region of ", buffer.size / element_size,
                     " elements cannot be split at ", at));
  }
  const size_t kept = at * element_size;
  Handle<RegionState> rest(
      new RegionState{{region->runtime},
                      buffer.Part(kept, buffer.size - kept),
                      region->origin});
  buffer.size = kept;
  return rest;
}

absl::Status JoinRegions(RegionState* region, Handle<RegionState>& next) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(region));
  PCOMM_RETURN_IF_ERROR(CheckHandle(next.get()));
  Buffer& buffer = region->buffer;
  if (next.get() == region || next->buffer.storage != buffer.storage ||
      next->buffer.data != buffer.data + buffer.size) {
    return absl::InvalidArgumentError(
        "a region can be joined only by the part that was split off its end");
  }
  buffer.size += next->buffer.size;
  next.reset();
  return absl::OkStatus();
}

absl::Status Reclaim(RegionState* region) {
  if (!CheckHandle(region).ok() || !region->buffer.storage->compromised()) {
    return absl::OkStatus();
  }
  Buffer& buffer = region->buffer;
  PCOMM_ASSIGN_OR_RETURN(std::shared_ptr<Storage> moved,
                         Storage::OnHeap(buffer.size));
  std::copy_n(buffer.data, buffer.size, moved->bytes().data());
  region->runtime->Release(std::move(buffer.storage));
  buffer = Buffer::In(std::move(moved), 0, buffer.size);
  region->origin = RegionOrigin::kLibrary;
  return absl::OkStatus();
}

}  // namespace pcomm::internal
