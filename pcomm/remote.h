// In one-sided access, the owner lends a region to a peer, which reads and
// writes it and then gives it back. Doing so in every step registers nothing
// anew.
//
//   // The owner.
//   auto lent = pcomm::Expose(world, peer, tag, std::move(halo));
//   PCOMM_RETURN_IF_ERROR(lent.Wait());
//   PCOMM_ASSIGN_OR_RETURN(halo, std::move(lent).Take());
//
//   // The peer.
//   PCOMM_ASSIGN_OR_RETURN(auto remote,
//                          pcomm::OpenRemote<double>(world, owner, tag));
//   PCOMM_RETURN_IF_ERROR(remote.Put(0, edge));
//   PCOMM_RETURN_IF_ERROR(std::move(remote).Release());

#ifndef PCOMM_REMOTE_H_
#define PCOMM_REMOTE_H_

#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/remote.h"
#include "pcomm/core/tagged.h"
#include "pcomm/elements.h"
#include "pcomm/group.h"
#include "pcomm/pending.h"
#include "pcomm/region.h"

namespace pcomm {

// A Remote is the right to use a peer's region. Offsets count elements. An
// access outside it is InvalidArgument; one after the owner has reclaimed it is
// FailedPrecondition, as soon as this rank has heard of that. Until then the
// owner does not have it back.
//
// Between hosts, a get and a put from borrowed memory need the owner to be in a
// call, or to have the progress thread. Dropped without Release, the owner gets
// its region back with Aborted.
template <typename T>
class [[nodiscard]] Remote {
 public:
  // Returns the owner, the tag, and how many elements there are.
  Envelope envelope() const { return internal::EnvelopeOf(state_.get()); }

  // Each returns once its borrowed memory is free, or filled. A Get sees what
  // earlier Puts wrote.
  template <typename Data>

  absl::Status Put(size_t offset, const Data& data,
                   const WaitOptions& wait = {}) {
    RequireElementsOfRegion<const Data>();
    return internal::Put(state_.get(), offset, internal::InputIn(data), wait);
  }
  template <typename Elements>

  absl::Status Get(size_t offset, Elements&& buffer,
                   const WaitOptions& wait = {}) {
    RequireElementsOfRegion<Elements>();
    return internal::Get(state_.get(), offset,
                         internal::OutputIn<Elements>(buffer), wait);
  }

  // These move all of `region`, with no staging. Accesses that overlap while
  // one is pending take effect in any order.
  Pending<T> StartPut(size_t offset, Region<T> region) {
    return Start(internal::StartPut, offset, region);
  }
  Pending<T> StartGet(size_t offset, Region<T> region) {
    return Start(internal::StartGet, offset, region);
  }

  // Ends the owner's Pending, after all accesses that were started. Does not
  // wait.
  absl::Status Release() && { return internal::Release(std::move(state_)); }

 private:
  friend struct internal::Access;
  explicit Remote(internal::Handle<internal::RemoteState> state)
      : state_(std::move(state)) {}

  template <typename Data>
  static void RequireElementsOfRegion() {
    static_assert(internal::ElementsMatch<internal::ElementOf<Data>, T>,
                  "the remote region has elements of another type; pass "
                  "elements of the Remote's type");
  }

  Pending<T> Start(decltype(internal::StartPut) start, size_t offset,
                   Region<T>& region) {
    auto request = start(state_.get(), offset, internal::StateOf(region));
    return internal::Access::Make<Pending<T>>(std::move(request),
                                              std::move(region));
  }

  internal::Handle<internal::RemoteState> state_;
};

// Ends when the peer releases the region. Cancel reclaims it.
template <typename T>
Pending<T> Expose(Group& group, Rank peer, Tag tag, Region<T> region) {
  auto request = internal::StartExposure(internal::StateOf(group), peer, tag,
                                         internal::BufferFor(group, region));
  return internal::Access::Make<Pending<T>>(std::move(request),
                                            std::move(region));
}

// Waits for an exposure. These are matched as tagged messages are, but apart
// from them.
template <typename T>
absl::StatusOr<Remote<T>> OpenRemote(Group& group, std::optional<Rank> owner,
                                     std::optional<Tag> tag,
                                     const WaitOptions& wait = {}) {
  return internal::Wrap<Remote<T>>(
      internal::OpenRemote(internal::StateOf(group), {owner, tag},
                           internal::ElementTypeOf<T>(), wait));
}

}  // namespace pcomm

#endif  // PCOMM_REMOTE_H_
