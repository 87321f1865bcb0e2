// Messages that need no set-up: to any rank, oneself included, of any size.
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

#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/mail_handles.h"
#include "pcomm/group.h"
#include "pcomm/message.h"
#include "pcomm/pending.h"
#include "pcomm/region.h"
#include "pcomm/view.h"

namespace pcomm {

// Up to 8 KiB go at once, while the peer has room. More wait for their receive,
// except to oneself or from a handler: those are copied.
template <internal::Readable Data>
absl::Status Send(Group& group, Rank peer, Tag tag, const Data& data,
                  const WaitOptions& wait = {}) {
  return internal::SendTagged(internal::Access::StateOf(group).get(), peer, tag,
                              internal::ElementsIn(data),
                              internal::SendMode::kStandard, wait);
}

// Returns only once a receive has taken the message.
template <internal::Readable Data>
absl::Status SendSynchronously(Group& group, Rank peer, Tag tag,
                               const Data& data, const WaitOptions& wait = {}) {
  return internal::SendTagged(internal::Access::StateOf(group).get(), peer, tag,
                              internal::ElementsIn(data),
                              internal::SendMode::kSynchronous, wait);
}

// Into the front of `buffer`.
template <internal::Writable Buffer>
absl::StatusOr<Envelope> ReceiveInto(Group& group,
                                     const std::optional<Rank>& source,
                                     const std::optional<Tag>& tag,
                                     Buffer&& buffer,
                                     const WaitOptions& wait = {}) {
  return internal::ReceiveTagged(internal::Access::StateOf(group).get(),
                                 {source, tag}, internal::ElementsIn(buffer),
                                 wait);
}

// Into pcomm's own memory, whatever the length.
template <typename T>
absl::StatusOr<Message<T, Envelope>> Receive(Group& group,
                                             std::optional<Rank> source,
                                             std::optional<Tag> tag,
                                             const WaitOptions& wait = {}) {
  PCOMM_ASSIGN_OR_RETURN(
      const internal::Delivery letter,
      internal::ReceiveLetter(internal::Access::StateOf(group).get(),
                              {source, tag}, internal::ElementTypeOf<T>(),
                              wait));
  return internal::Access::Make<Message<T, Envelope>>(letter);
}

// Both at once, so that ranks in a ring cannot deadlock at any size. `data` and
// `buffer` must not overlap. After a failure one half may have happened; the
// error says which.
template <internal::Readable Data, internal::Writable Buffer>
absl::StatusOr<Envelope> SendAndReceive(Group& group, Rank peer, Tag send_tag,
                                        const Data& data,
                                        std::optional<Rank> source,
                                        std::optional<Tag> receive_tag,
                                        Buffer&& buffer,
                                        const WaitOptions& wait = {}) {
  return internal::SendAndReceive(internal::Access::StateOf(group).get(), peer,
                                  send_tag, internal::ElementsIn(data),
                                  {source, receive_tag},
                                  internal::ElementsIn(buffer), wait);
}

// Sends all of `region`.
template <typename T>
Pending<T> StartSend(Group& group, Rank peer, Tag tag, Region<T> region) {
  auto operation = internal::StartSend(internal::Access::StateOf(group).get(),
                                       peer, tag, internal::ElementTypeOf<T>(),
                                       internal::Access::StateOf(region).get());
  return internal::Access::Make<Pending<T>>(std::move(operation),
                                            std::move(region));
}

// Into the front of `region`.
template <typename T>
Pending<T> StartReceive(Group& group, std::optional<Rank> source,
                        std::optional<Tag> tag, Region<T> region) {
  auto operation = internal::StartReceive(
      internal::Access::StateOf(group).get(), {source, tag},
      internal::ElementTypeOf<T>(), internal::Access::StateOf(region).get());
  return internal::Access::Make<Pending<T>>(std::move(operation),
                                            std::move(region));
}

// A message that has been found but not yet received. No other receive can take
// it meanwhile. Dropped, it returns to its place in the queue.
class [[nodiscard]] Probed {
 public:
  // Its count is of the sender's elements.
  Envelope envelope() const { return internal::EnvelopeOf(state_.get()); }

  template <typename T>
  bool holds() const {
    return internal::Holds(state_.get(), internal::ElementTypeOf<T>());
  }

  // If the message does not fit, both leave this handle as it was.
  template <internal::Writable Buffer>
  absl::StatusOr<Envelope> ReceiveInto(Buffer&& buffer,
                                       const WaitOptions& wait = {}) && {
    return internal::ReceiveProbed(state_, internal::ElementsIn(buffer), wait);
  }
  template <typename T>
  absl::StatusOr<Message<T, Envelope>> Receive(
      const WaitOptions& wait = {}) && {
    PCOMM_ASSIGN_OR_RETURN(
        const internal::Delivery letter,
        internal::ReceiveProbed(state_, internal::ElementTypeOf<T>(), wait));
    return internal::Access::Make<Message<T, Envelope>>(letter);
  }

 private:
  friend struct internal::Access;
  explicit Probed(internal::Handle<internal::Operation> state)
      : state_(std::move(state)) {}

  internal::Handle<internal::Operation> state_;
};

inline absl::StatusOr<Probed> Probe(Group& group, std::optional<Rank> source,
                                    std::optional<Tag> tag,
                                    const WaitOptions& wait = {}) {
  PCOMM_ASSIGN_OR_RETURN(auto probe,
                         internal::Probe(internal::Access::StateOf(group).get(),
                                         {source, tag}, &wait));
  return internal::Access::Make<Probed>(std::move(probe));
}

// Empty if no such message has come. It does not see one that the unexpected
// budget keeps with its sender; Probe and every receive do.
inline absl::StatusOr<std::optional<Probed>> TryProbe(
    Group& group, std::optional<Rank> source, std::optional<Tag> tag) {
  PCOMM_ASSIGN_OR_RETURN(auto probe,
                         internal::Probe(internal::Access::StateOf(group).get(),
                                         {source, tag}, nullptr));
  if (probe == nullptr) return std::nullopt;
  return internal::Access::Make<Probed>(std::move(probe));
}

}  // namespace pcomm

#endif  // PCOMM_TAGGED_H_
