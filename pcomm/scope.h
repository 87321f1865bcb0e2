// In a scope, sends, receives and collectives run on the program's own memory
// while it does something else. The scope does not end before that memory is
// free.
//
//   PCOMM_RETURN_IF_ERROR(pcomm::WithScope(world, [&](pcomm::Scope& scope) {
//     scope.StartReceive(left, kEast, ghosts);
//     scope.StartSend(right, kEast, edge);
//     ComputeInterior();
//     return absl::OkStatus();
//   }));
//   ComputeRim(ghosts);
//
// What a task borrows must outlive the scope, so declare it before WithScope. A
// temporary does not compile, and a variable of the body fails its task with
// InvalidArgument. pcomm cannot see who owns the memory behind a span. Until a
// task has been waited for, the program must not write what it reads, nor touch
// what it writes.

#ifndef PCOMM_SCOPE_H_
#define PCOMM_SCOPE_H_

#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/scoped.h"
#include "pcomm/collective_descriptions.h"
#include "pcomm/core/scope.h"
#include "pcomm/elements.h"
#include "pcomm/group.h"

namespace pcomm {

// One thread at a time may use it. Its messages match those of tagged.h, in the
// order in which they were started.
class Scope {
 public:
  // Names something that was started. Keep it only to wait for that alone.
  // Starting never fails: whatever is wrong is how the task ends. A task that
  // is made by default counts as ended.
  class Task {
   public:
    Task() = default;

   private:
    friend struct internal::Access;
    friend class Scope;

    explicit Task(internal::TaskId state) : state_(state) {}

    internal::TaskId state_;
  };

  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  template <typename Data>
  Task StartSend(Rank peer, Tag tag, Data&& data) {
    const internal::Buffer elements = internal::InputIn(data);
    return Task(internal::StartSend(
        state_, peer, tag, elements,
        internal::OwnerOfBorrowed<Data>(data, elements.data)));
  }

  // Receives into the front of `buffer`.
  template <typename Elements>
  Task StartReceive(const std::optional<Rank>& source,
                    const std::optional<Tag>& tag, Elements&& buffer) {
    const internal::Buffer elements = internal::OutputIn<Elements>(buffer);
    return Task(internal::StartReceive(
        state_, {source, tag}, elements,
        internal::OwnerOfBorrowed<Elements>(buffer, elements.data)));
  }

  // Starts a collective of the scope's group; see collective_descriptions.h.
  // Those of one group run in the order in which they were started.
  template <typename T>
  Task Start(collective::Description<T> description) {
    return StartIn(group_, description);
  }

  // Starts a collective of another group.
  template <typename T>
  Task Start(Group& group, collective::Description<T> description) {
    return StartIn(group, description);
  }

  // Returns how the task ended, with the envelope if it is a receive. Its
  // memory is then free, and the scope forgets it. If it is the wait that gives
  // up, the task goes on.
  absl::StatusOr<Envelope> Wait(Task task, const WaitOptions& wait = {}) {
    PCOMM_ASSIGN_OR_RETURN(const std::optional<Envelope> envelope,
                           internal::Wait(state_, task.state_, wait));
    return *envelope;
  }

  // Returns the same, or nothing if the task goes on. Does not wait, but
  // advances it.
  absl::StatusOr<std::optional<Envelope>> TryWait(Task task) {
    return internal::Wait(state_, task.state_, internal::kDoNotWait);
  }

  // Waits until all tasks have ended, or one has failed, and forgets those that
  // have ended. After an error the others go on.
  absl::Status WaitAll(const WaitOptions& wait = {}) {
    return internal::WaitAll(state_, wait);
  }

  // Works on a send or a receive as Pending::Cancel does, and on a collective
  // not at all. Only Wait reports the Cancelled.
  void Cancel(Task task) { internal::Cancel(state_, task.state_); }

 private:
  friend struct internal::Access;

  Scope(internal::ScopeState& state, Group& group)
      : state_(state), group_(group) {}

  template <typename T>
  Task StartIn(Group& group, collective::Description<T>& description) {
    return Task(collective_internal::StartInScope(
        state_, internal::StateOf(group),
        std::move(internal::Access::HandleOf(description))));
  }

  internal::ScopeState& state_;
  Group& group_;
};

// Calls `body`, which takes a Scope& and returns an absl::Status, and then does
// what Scope::WaitAll does.
//
// If the body or a task fails, the wait gives up or the body throws, the tasks
// that still run are stopped as a blocking call is when it gives up: a message
// in mid-transfer is Aborted at both ends, and a collective fails its group.
// That needs no answer from a peer on this host.
template <typename Body>
absl::Status WithScope(Group& group, Body&& body,
                       const WaitOptions& wait = {}) {
  constexpr bool kFits = std::is_invocable_r_v<absl::Status, Body&, Scope&>;
  static_assert(kFits,
                "a scope's body reports its errors; pass a function that takes "
                "a pcomm::Scope& and returns an absl::Status");
  const auto run = [&](internal::ScopeState& state) -> absl::Status {
    Scope scope = internal::Access::Make<Scope>(state, group);
    if constexpr (kFits) {
      return body(scope);
    } else {
      return absl::OkStatus();
    }
  };
  return internal::RunScope(internal::StateOf(group), run, wait);
}

}  // namespace pcomm

#endif  // PCOMM_SCOPE_H_
