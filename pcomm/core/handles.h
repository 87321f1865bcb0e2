// The cold, untyped half of the public handles. This header shows nothing of
// the engine, so that users do not compile it.
//
// Each function takes the job's lock, accepts a null handle as "moved from",
// and returns errors in their final wording. A null `wait` means: do not wait.
// A peer is a place in the group; errors name its rank in the job.

#ifndef PCOMM_CORE_HANDLES_H_
#define PCOMM_CORE_HANDLES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/datatype/message_type.h"
#include "pcomm/ring/port.h"

namespace pcomm::internal {

struct GroupState;
struct Listener;
struct Multicaster;
struct RegionState;
struct Watcher;
class Engine;
class Operation;
class Queue;
class ReceiveChannel;
class WaitSetState;
class SendChannel;
class Waitable;

struct TicketState {
  uint64_t job = 0;
  uint64_t group = 0;
  uint64_t serial = 0;
  uint64_t capacity = 0;
  int32_t depth = 0;
  int32_t receiver = 0;
  Coding coding = {};
};

// Deletes under the job's lock. The other end of a channel sees a drop.
struct HandleDeleter {
  void operator()(GroupState* group) const;
  void operator()(SendChannel* channel) const;
  void operator()(ReceiveChannel* channel) const;
  void operator()(WaitSetState* selector) const;
  void operator()(Watcher* watcher) const;
  void operator()(RegionState* region) const;
  void operator()(Operation* operation) const;
  void operator()(Queue* queue) const;
  void operator()(Multicaster* sender) const;
  void operator()(Listener* receiver) const;
};
template <typename T>
using Handle = std::unique_ptr<T, HandleDeleter>;

// Groups.

Handle<GroupState> NewWorld(std::shared_ptr<Engine> engine);
absl::StatusOr<Handle<GroupState>> NewSubgroup(GroupState* parent,
                                               std::span<const Rank> members);
absl::StatusOr<Handle<GroupState>> NewHostGroup(GroupState* parent);
// The same members and a name space of its own, for a layer above the handles.
// Each member's n-th twin for a `purpose` is the same group.
absl::StatusOr<Handle<GroupState>> NewTwin(GroupState* parent,
                                           std::string_view purpose);
int RankIn(const GroupState* group);
int SizeOf(const GroupState* group);
absl::StatusOr<int> HostOf(const GroupState* group, int group_rank);
absl::StatusOr<std::string_view> NameOfCarrier(const GroupState* group,
                                               int group_rank);

// From now on, on every member, a call on one of the group's channels or tagged
// messages that would wait fails with `cause`, and so does opening a channel.
// Returns the cause that holds on this rank, which is an earlier one if there
// was any.
absl::Status Revoke(GroupState& group, const absl::Status& cause);

// An object that the collectives keep with a group, made on first use.
void* AttachmentOf(GroupState& group,
                   absl::FunctionRef<std::shared_ptr<void>()> make);

// Sending.

absl::StatusOr<Handle<SendChannel>> OpenSender(GroupState* group, int peer,
                                               std::string_view name,
                                               MessageType type,
                                               const ChannelOptions& options);
absl::StatusOr<Handle<SendChannel>> RedeemTicket(GroupState* group,
                                                 const TicketState& ticket,
                                                 MessageType type);
// The ring in use, which only Grow changes.
WriterPort* PortOf(const SendChannel* channel);
int PeerOf(const SendChannel* channel);
// Leaves `slot` as it is if none is free.
absl::Status Reserve(SendChannel* channel, const WaitOptions* wait,
                     uint32_t& slot);
absl::Status Grow(SendChannel* channel, size_t capacity,
                  const WaitOptions& wait);
absl::Status Flush(SendChannel* channel, const WaitOptions& wait);
void FeedOtherThreads(SendChannel* channel);
absl::Status Close(Handle<SendChannel> channel);

absl::Status OverCapacityError(const WriterPort* port, size_t count);
// Each of these three ends a loan.
absl::Status SendLoan(WriterPort& port, uint32_t slot, size_t count);
absl::Status FinishSend(WriterPort& port, uint64_t sequence);
void ReturnLoan(WriterPort& port, uint32_t slot);

// Receiving.

absl::StatusOr<Handle<ReceiveChannel>> OpenReceiver(GroupState* group, int peer,
                                                    std::string_view name,
                                                    const MessageType& type);
// Null if nothing waits and `wait` is null.
absl::StatusOr<Handle<ReceiveChannel>> Accept(GroupState* group,
                                              std::string_view name,
                                              const MessageType& type,
                                              const WaitOptions* wait);
absl::StatusOr<Handle<ReceiveChannel>> IssueTicket(
    GroupState* group, const MessageType& type, const ChannelOptions& options,
    TicketState& ticket);
std::optional<int> PeerOf(ReceiveChannel* channel);
// Sets `port` to the ring in use, or null, also on an error. It stays valid
// until the next such call. Leaves `delivery` as it is if no message has come.
absl::Status Receive(ReceiveChannel* channel, const WaitOptions* wait,
                     ReaderPort*& port, Delivery& delivery);
void FeedOtherThreads(ReceiveChannel* channel);
absl::Status Close(Handle<ReceiveChannel> channel);

// Ends a message, after TryFree went as `handover` says.
void ReturnMessage(ReaderPort& port, uint32_t slot, Handover handover);

// Wait sets.

// Something to wait for; both null if moved from.
struct Member {
  const std::shared_ptr<Engine>* engine = nullptr;
  Waitable* waitable = nullptr;
};
Member AsMember(SendChannel* channel);
Member AsMember(ReceiveChannel* channel);
// Null until it has had a member.
Member AsMember(WaitSetState* selector);

// Makes the selector on first use.
absl::Status AddMember(Handle<WaitSetState>& selector, Member member,
                       size_t key);
absl::Status RemoveMember(WaitSetState* selector, Member member);
absl::StatusOr<std::optional<size_t>> Select(WaitSetState* selector,
                                             const WaitOptions* wait);

// Callbacks.

enum class Turn {
  kInLine,  // In a blocking call or a Poll, one such callback at a time.
  kAhead,   // Ahead of those, and on the progress thread too if there is one.
};

// While the watcher lives, `on_ready` runs whenever `member` is ready: without
// the lock, and never twice at once. It must not wait. Dropping the watcher
// waits for a run on another thread to end.
absl::StatusOr<Handle<Watcher>> Watch(Member member,
                                      absl::AnyInvocable<void()> on_ready,
                                      Turn turn = Turn::kAhead);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_HANDLES_H_
