// A Region is typed memory that carriers can reach as it lies. A transfer
// between two regions needs no staging: it is one put, or on one host one copy.
//
//   PCOMM_ASSIGN_OR_RETURN(auto field,
//                          pcomm::Region<double>::Allocate(world, n));
//   PCOMM_ASSIGN_OR_RETURN(auto halo, field.SplitOff(n - width));
//   ...  // Send, receive into or expose `halo`, while computing on `field`.
//   PCOMM_RETURN_IF_ERROR(field.Join(std::move(halo)));

#ifndef PCOMM_REGION_H_
#define PCOMM_REGION_H_

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/region.h"
#include "pcomm/group.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/plain_data.h"

namespace pcomm {

// It serves every group of its job, and may outlive the job.
template <typename T>
class [[nodiscard]] Region {
  static_assert(internal::RequirePlainData<T>());

 public:
  // The memory is zeroed, is aligned to 64 bytes, and counts against the memory
  // budget.
  static absl::StatusOr<Region> Allocate(Group& group, size_t count) {
    return internal::Wrap<Region>(
        internal::AllocateRegion(internal::StateOf(group), count, sizeof(T)));
  }

  // Takes the caller's memory as it is, unless it fails. Ranks on the same host
  // cannot map such memory, so they move it as they do borrowed memory.
  static absl::StatusOr<Region> Adopt(Group& group, std::vector<T>&& elements) {
    return Adopt(group, std::span(elements), elements,
                 internal::RegionOrigin::kVector);
  }
  static absl::StatusOr<Region> Adopt(Group& group,
                                      std::unique_ptr<T[]>&& elements,
                                      size_t count) {
    return Adopt(group, {elements.get(), elements == nullptr ? 0 : count},
                 elements, internal::RegionOrigin::kArray);
  }

  // Each gives back what was adopted, once all its parts are joined. A failure
  // leaves the region as it was.
  absl::StatusOr<std::vector<T>> TakeVector() && {
    return Take<std::vector<T>>(internal::RegionOrigin::kVector);
  }
  absl::StatusOr<std::unique_ptr<T[]>> TakeArray() && {
    return Take<std::unique_ptr<T[]>>(internal::RegionOrigin::kArray);
  }

  // The span is empty once the region is moved from.
  std::span<T> span() & ABSL_ATTRIBUTE_LIFETIME_BOUND { return Elements(); }
  std::span<const T> span() const& ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return Elements();
  }
  std::span<const T> span() const&& = delete;
  size_t size() const { return Elements().size(); }

  // Keeps the first `count` elements, and returns the rest as a region of its
  // own.
  absl::StatusOr<Region> SplitOff(size_t count) {
    return internal::Wrap<Region>(
        internal::SplitRegion(state_.get(), count, sizeof(T)));
  }

  // Takes in the part that follows this one. A failure leaves both as they
  // were.
  absl::Status Join(Region&& next) {
    return internal::JoinRegions(state_.get(), next.state_);
  }

 private:
  friend struct internal::Access;
  explicit Region(internal::Handle<internal::RegionState> state)
      : state_(std::move(state)) {}

  template <typename Owner>
  static absl::StatusOr<Region> Adopt(Group& group, std::span<T> elements,
                                      Owner& owner,
                                      internal::RegionOrigin origin) {
    return internal::Wrap<Region>(internal::AdoptRegion(
        internal::StateOf(group), std::as_writable_bytes(elements), origin,
        [&]() -> std::shared_ptr<void> {
          return std::make_shared<Owner>(std::move(owner));
        }));
  }

  template <typename Owner>
  absl::StatusOr<Owner> Take(internal::RegionOrigin origin) {
    PCOMM_ASSIGN_OR_RETURN(const std::shared_ptr<void> owner,
                           internal::OwnerOf(state_.get(), origin));
    state_.reset();
    return std::move(*static_cast<Owner*>(owner.get()));
  }

  std::span<T> Elements() const {
    const std::span<std::byte> bytes = internal::BytesOf(state_.get());
    return {internal::ObjectsAt<T>(bytes.data()), bytes.size() / sizeof(T)};
  }

  internal::Handle<internal::RegionState> state_;
};

namespace internal {

// Returns all of a region as the buffer of a request in `group`.
template <typename T>
absl::StatusOr<Buffer> BufferFor(Group& group, const Region<T>& region) {
  return BufferOf(StateOf(region), ElementTypeOf<T>(), JobOf(StateOf(group)));
}

}  // namespace internal

}  // namespace pcomm

#endif  // PCOMM_REGION_H_
