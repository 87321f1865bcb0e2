// As handles.h, for regions, tagged messages, one-sided access and handlers.

#ifndef PCOMM_CORE_MAIL_HANDLES_H_
#define PCOMM_CORE_MAIL_HANDLES_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/core/handles.h"
#include "pcomm/datatype/datatype.h"
#include "pcomm/datatype/message_type.h"
#include "pcomm/ring/port.h"

namespace pcomm::internal {

// A caller's elements.
struct Elements {
  const ElementType* type;
  Bytes bytes;
};

// Its fields are whole words: an optional is written in parts and copied at
// once, and such a load waits for every earlier store that missed the cache.
struct Pattern {
  static constexpr int64_t kAny = std::numeric_limits<int64_t>::min();

  Pattern(const std::optional<Rank>& from, const std::optional<Tag>& with)
      : source(from ? from->value() : kAny), tag(with ? with->value() : kAny) {}

  int64_t source;
  int64_t tag;
};

// Regions. Counts and offsets are in elements of `element_size` bytes.

enum class Origin { kPool, kVector, kArray };

absl::StatusOr<Handle<RegionState>> AllocateRegion(GroupState* group,
                                                   size_t count,
                                                   size_t element_size);
absl::Status CheckCanAdopt(const GroupState* group);
Handle<RegionState> AdoptRegion(GroupState& group, std::span<std::byte> bytes,
                                std::shared_ptr<void> owner, Origin origin);
std::span<std::byte> BytesOf(const RegionState* region);
absl::StatusOr<Handle<RegionState>> SplitRegion(RegionState* region, size_t at,
                                                size_t element_size);
// Takes `next` only if it succeeds.
absl::Status JoinRegions(RegionState* region, Handle<RegionState>& next);
// What was passed to AdoptRegion, if the region is all of that.
absl::StatusOr<std::shared_ptr<void>> OwnerOf(const RegionState* region,
                                              Origin origin);

// Tagged messages from and into borrowed memory.

enum class SendMode { kStandard, kSynchronous };

absl::Status SendTagged(GroupState* group, Rank peer, Tag tag,
                        const Elements& data, SendMode mode,
                        const WaitOptions& wait);
absl::Status SendToHandler(GroupState* group, Rank peer, std::string_view name,
                           const Elements& data, const WaitOptions& wait);
absl::Status SendToAll(GroupState* group,
                       std::optional<std::string_view> handler, Tag tag,
                       const Elements& data, const WaitOptions& wait);
absl::StatusOr<Envelope> ReceiveTagged(GroupState* group,
                                       const Pattern& pattern,
                                       const Elements& buffer,
                                       const WaitOptions& wait);
absl::StatusOr<Delivery> ReceiveLetter(GroupState* group,
                                       const Pattern& pattern,
                                       const ElementType& type,
                                       const WaitOptions& wait);
absl::StatusOr<Envelope> SendAndReceive(GroupState* group, Rank peer, Tag tag,
                                        const Elements& data,
                                        const Pattern& pattern,
                                        const Elements& buffer,
                                        const WaitOptions& wait);

// Null if no message has come and `wait` is null.
absl::StatusOr<Handle<Operation>> Probe(GroupState* group,
                                        const Pattern& pattern,
                                        const WaitOptions* wait);
bool Holds(const Operation* probe, const ElementType& type);
// These two take `probe` unless the message does not fit.
absl::StatusOr<Envelope> ReceiveProbed(Handle<Operation>& probe,
                                       const Elements& buffer,
                                       const WaitOptions& wait);
absl::StatusOr<Delivery> ReceiveProbed(Handle<Operation>& probe,
                                       const ElementType& type,
                                       const WaitOptions& wait);

// Operations on regions. They report all errors when they end.

Handle<Operation> StartSend(GroupState* group, Rank peer, Tag tag,
                            const ElementType& type, const RegionState* region);
Handle<Operation> StartReceive(GroupState* group, const Pattern& pattern,
                               const ElementType& type,
                               const RegionState* region);
Handle<Operation> StartExposure(GroupState* group, Rank peer, Tag tag,
                                const ElementType& type,
                                const RegionState* region);

// Returns how the operation ended, or why the wait did.
absl::Status Await(Operation* operation, const WaitOptions& wait);
// Returns the first failure once all have ended, or why the wait ended.
absl::Status AwaitAll(std::span<Operation* const> operations,
                      const WaitOptions& wait);
bool HasEnded(Operation* operation);
void Cancel(Operation* operation);
// Of the message that a receive or a probe has matched.
Envelope EnvelopeOf(const Operation* operation);
Member AsMember(Operation* operation);

// One-sided access. A remote is the operation that received the exposure.

absl::StatusOr<Handle<Operation>> OpenRemote(GroupState* group,
                                             const Pattern& pattern,
                                             const ElementType& type,
                                             const WaitOptions& wait);
absl::Status Put(Operation* remote, size_t offset, const Bytes& data,
                 const WaitOptions& wait);
absl::Status Get(Operation* remote, size_t offset, const Bytes& buffer,
                 const WaitOptions& wait);
Handle<Operation> StartPut(Operation* remote, size_t offset,
                           const RegionState* region);
Handle<Operation> StartGet(Operation* remote, size_t offset,
                           const RegionState* region);
absl::Status Release(Handle<Operation> remote);

// Queues, from which threads and handlers take messages.

struct Taken {
  Delivery delivery;
  Rank source;
  std::optional<Tag> tag;
};

absl::StatusOr<Handle<Queue>> NewQueue(const GroupState* group);
// Of the job that `member` belongs to.
absl::StatusOr<Handle<Queue>> NewQueue(Member member);
// Takes `channel` only if it succeeds.
absl::Status AddSource(Queue* queue, Handle<ReceiveChannel>& channel);
absl::Status AddSource(Queue* queue, GroupState* group, const Pattern& pattern,
                       const ElementType& type);
absl::Status CheckHandler(Queue* queue, bool has_function, bool immediate);
absl::Status AddHandlerSource(Queue* queue, GroupState* group,
                              std::string_view name, const ElementType& type);
// Its delivery has no port if no message has come.
absl::StatusOr<Taken> Take(Queue* queue, const WaitOptions* wait);
Member AsMember(Queue* queue);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_MAIL_HANDLES_H_
