// Tagged messages need no set-up. They go to any rank, oneself included, in any
// size.
//
//   PCOMM_RETURN_IF_ERROR(pcomm::Send(world, master, kResult, values));
//
//   PCOMM_ASSIGN_OR_RETURN(
//       auto result, pcomm::Receive<double>(world, pcomm::kAnyRank, kResult));
//   Record(result.header().source, result.span());
//
// A receive takes the oldest message that matches it, and a message goes to the
// oldest receive; so messages of one sender that match alike arrive in order. A
// buffer that is too small or of another type is InvalidArgument, and leaves
// the message where it was. All these functions are thread-safe.
//
// A call that gives up before it is matched has lost nothing. One that gives up
// in mid-transfer is Aborted at both ends. Borrowed memory is free once a call
// returns. A receive from any rank fails once for each member that has failed.

#ifndef PCOMM_TAGGED_H_
#define PCOMM_TAGGED_H_

#include <cstddef>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/probe.h"
#include "pcomm/core/tagged.h"
#include "pcomm/elements.h"
#include "pcomm/group.h"
#include "pcomm/message.h"
#include "pcomm/pending.h"
#include "pcomm/region.h"

namespace pcomm {

// Up to 8 KiB go at once, while the peer has room. More wait for their receive,
// except to oneself or from a handler: those are copied.
template <typename Data>
absl::Status Send(Group& group, Rank peer, Tag tag, const Data& data,
                  const WaitOptions& wait = {}) {
  return internal::Send(internal::StateOf(group), peer, tag,
                        internal::InputIn(data), internal::SendMode::kStandard,
                        wait);
}

// Returns only once a receive has taken the message.
template <typename Data>
absl::Status SendSynchronously(Group& group, Rank peer, Tag tag,
                               const Data& data, const WaitOptions& wait = {}) {
  return internal::Send(internal::StateOf(group), peer, tag,
                        internal::InputIn(data),
                        internal::SendMode::kSynchronous, wait);
}

// Receives into the front of `buffer`.
template <typename Elements>
absl::StatusOr<Envelope> ReceiveInto(Group& group,
                                     const std::optional<Rank>& source,
                                     const std::optional<Tag>& tag,
                                     Elements&& buffer,
                                     const WaitOptions& wait = {}) {
  return internal::ReceiveInto(internal::StateOf(group), {source, tag},
                               internal::OutputIn<Elements>(buffer), wait);
}

// Receives into pcomm's own memory, whatever the length.
template <typename T>
absl::StatusOr<Message<T, Envelope>> Receive(Group& group,
                                             std::optional<Rank> source,
                                             std::optional<Tag> tag,
                                             const WaitOptions& wait = {}) {
  return internal::Wrap<Message<T, Envelope>>(
      internal::Receive(internal::StateOf(group), {source, tag},
                        internal::ElementTypeOf<T>(), wait));
}

// Does both at once, so that ranks in a ring cannot deadlock at any size.
// `data` and `buffer` must not overlap. After a failure one half may have
// happened; the error says which.
template <typename Data, typename Elements>
absl::StatusOr<Envelope> SendAndReceive(Group& group, Rank peer, Tag send_tag,
                                        const Data& data,
                                        std::optional<Rank> source,
                                        std::optional<Tag> receive_tag,
                                        Elements&& buffer,
                                        const WaitOptions& wait = {}) {
  return internal::SendAndReceive(
      internal::StateOf(group), peer, send_tag, internal::InputIn(data),
      {source, receive_tag}, internal::OutputIn<Elements>(buffer), wait);
}

// Sends all of `region`.
template <typename T>
Pending<T> StartSend(Group& group, Rank peer, Tag tag, Region<T> region) {
  auto request = internal::StartSend(internal::StateOf(group), peer, tag,
                                     internal::BufferFor(group, region));
  return internal::Access::Make<Pending<T>>(std::move(request),
                                            std::move(region));
}

// Sends `count` elements of `region`, from `offset` on. All of it comes back.
template <typename T>
Pending<T> StartSend(Group& group, Rank peer, Tag tag, Region<T> region,
                     size_t offset, size_t count) {
  auto request = internal::StartSend(
      internal::StateOf(group), peer, tag,
      internal::PartOf(internal::BufferFor(group, region), offset, count));
  return internal::Access::Make<Pending<T>>(std::move(request),
                                            std::move(region));
}

// Receives into the front of `region`.
template <typename T>
Pending<T> StartReceive(Group& group, std::optional<Rank> source,
                        std::optional<Tag> tag, Region<T> region) {
  auto request = internal::StartReceive(internal::StateOf(group), {source, tag},
                                        internal::BufferFor(group, region));
  return internal::Access::Make<Pending<T>>(std::move(request),
                                            std::move(region));
}

// Holds a message that has been found but not yet received. No other receive
// can take it meanwhile. Dropped, it returns to its place in the queue.
class [[nodiscard]] Probed {
 public:
  // Its count is of the sender's elements.
  Envelope envelope() const { return internal::EnvelopeOf(state_.get()); }

  template <typename T>
  bool holds() const {
    return internal::Holds(state_.get(), internal::ElementTypeOf<T>());
  }

  // If the message does not fit, both leave this handle as it was.
  template <typename Elements>
  absl::StatusOr<Envelope> ReceiveInto(Elements&& buffer,
                                       const WaitOptions& wait = {}) && {
    return internal::ReceiveProbed(state_, internal::OutputIn<Elements>(buffer),
                                   wait);
  }
  template <typename T>
  absl::StatusOr<Message<T, Envelope>> Receive(
      const WaitOptions& wait = {}) && {
    return internal::Wrap<Message<T, Envelope>>(
        internal::ReceiveProbed(state_, internal::ElementTypeOf<T>(), wait));
  }

 private:
  friend struct internal::Access;
  explicit Probed(internal::Handle<internal::ProbeState> state)
      : state_(std::move(state)) {}

  internal::Handle<internal::ProbeState> state_;
};

inline absl::StatusOr<Probed> Probe(Group& group, std::optional<Rank> source,
                                    std::optional<Tag> tag,
                                    const WaitOptions& wait = {}) {
  return internal::Wrap<Probed>(
      internal::Probe(internal::StateOf(group), {source, tag}, wait));
}

// Returns nothing if no such message has come. It does not see one that the
// unexpected budget keeps with its sender; Probe and every receive do.
inline absl::StatusOr<std::optional<Probed>> TryProbe(
    Group& group, std::optional<Rank> source, std::optional<Tag> tag) {
  return internal::WrapIfAny<Probed>(internal::Probe(
      internal::StateOf(group), {source, tag}, internal::kDoNotWait));
}

}  // namespace pcomm

#endif  // PCOMM_TAGGED_H_
