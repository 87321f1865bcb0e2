// The regions of mail_handles.h.

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle_checks.h"
#include "pcomm/core/operation.h"

namespace pcomm::internal {
namespace {

// A pool of shared memory serves the network too, but not the other way round.
Carrier& CarrierForRegions(Engine& engine) {
  engine.mutex().AssumeHeld();
  const int neighbour = (engine.rank() + 1) % engine.size();
  return engine.peers().CarrierTo(engine.shares_host() ? engine.rank()
                                                       : neighbour);
}

absl::Status CheckRegion(const RegionState* region) {
  if (region == nullptr) return MovedFromError("Region");
  return region->engine->CheckNotInherited();
}

}  // namespace

absl::StatusOr<Handle<RegionState>> AllocateRegion(GroupState* group,
                                                   size_t count,
                                                   size_t element_size) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  Engine& engine = *group->engine;
  const Call call(engine);
  PCOMM_RETURN_IF_ERROR(engine.status());
  absl::StatusOr<std::shared_ptr<Storage>> storage =
      absl::ResourceExhaustedError("that is over the limit of 1 TiB");
  if (count <= kMaxRingBytes / element_size) {
    storage = Storage::Allocate(CarrierForRegions(engine), engine.budget(),
                                count * element_size);
  }
  if (!storage.ok()) {
    return InContext(absl::StrCat("a region of ", count, " elements"),
                     storage.status());
  }
  return Handle<RegionState>(
      new RegionState{group->engine,
                      {*std::move(storage), 0, count * element_size},
                      Origin::kPool});
}

absl::Status CheckCanAdopt(const GroupState* group) {
  return CheckGroup(group);
}

Handle<RegionState> AdoptRegion(GroupState& group, std::span<std::byte> bytes,
                                std::shared_ptr<void> owner, Origin origin) {
  return Handle<RegionState>(new RegionState{
      group.engine,
      {std::make_shared<Storage>(bytes, std::move(owner)), 0, bytes.size()},
      origin});
}

std::span<std::byte> BytesOf(const RegionState* region) {
  if (region == nullptr) return {};
  return {region->part.bytes().data, region->part.size};
}

absl::StatusOr<Handle<RegionState>> SplitRegion(RegionState* region, size_t at,
                                                size_t element_size) {
  PCOMM_RETURN_IF_ERROR(CheckRegion(region));
  Part& part = region->part;
  if (at > part.size / element_size) {
    return absl::InvalidArgumentError(
        absl::StrCat("a region of ", part.size / element_size,
                     " elements cannot be split at ", at));
  }
  Handle<RegionState> rest(new RegionState(*region));
  part.size = at * element_size;
  rest->part.offset += part.size;
  rest->part.size -= part.size;
  return rest;
}

absl::Status JoinRegions(RegionState* region, Handle<RegionState>& next) {
  PCOMM_RETURN_IF_ERROR(CheckRegion(region));
  PCOMM_RETURN_IF_ERROR(CheckRegion(next.get()));
  Part& part = region->part;
  if (next.get() == region || next->part.storage != part.storage ||
      next->part.offset != part.offset + part.size) {
    return absl::InvalidArgumentError(
        "a region can be joined only by the part that was split off its end");
  }
  part.size += next->part.size;
  next.reset();
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<void>> OwnerOf(const RegionState* region,
                                              Origin origin) {
  PCOMM_RETURN_IF_ERROR(CheckRegion(region));
  if (region->origin != origin) {
    return absl::FailedPreconditionError(
        absl::StrCat("the region was not made from ",
                     origin == Origin::kVector ? "a vector" : "an array"));
  }
  if (region->part.size != region->part.storage->bytes().size()) {
    return absl::FailedPreconditionError(
        "the region is only a part; join its parts first");
  }
  return region->part.storage->owner();
}

void HandleDeleter::operator()(RegionState* region) const {
  if (region->engine->inherited()) return;
  Call call(*region->engine);
  call.Outlast(region->engine);
  delete region;
}

}  // namespace pcomm::internal
