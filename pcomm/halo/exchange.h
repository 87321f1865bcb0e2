// Moves a pattern's cells through channels: one message to each peer and one
// from each, however many borders and fields there are.
//
//   HaloHeader | cells of field 0 | cells of field 1 | ... | origins
//
// A rank that holds several copies of a shared node appends its `receive` list
// as origins to a pattern's first message, so that all peers fold its shares in
// the same order; see shared_nodes.h.

#ifndef PCOMM_HALO_EXCHANGE_H_
#define PCOMM_HALO_EXCHANGE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/rank.h"
#include "pcomm/collective/aligned_storage.h"
#include "pcomm/collective/erased.h"
#include "pcomm/core/condition.h"
#include "pcomm/core/named_call.h"
#include "pcomm/core/receiver.h"
#include "pcomm/core/sender.h"
#include "pcomm/datatype/datatype.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/halo/erased_halo.h"
#include "pcomm/halo/pattern.h"
#include "pcomm/halo/shared_nodes.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::collective_internal {

// Holds what the ranks of one exchange must agree on, beyond their pattern.
struct HaloHeader {
  uint64_t fields;
  Direction direction;
  bool has_origins = false;  // Ranks need not agree on this.

  bool operator==(const HaloHeader& other) const {
    return fields == other.fields && direction == other.direction;
  }
};

class HaloExchange {
 public:
  // `type` must outlive the object. If `name` is empty, the exchange gets a
  // number, which is the same on all members.
  HaloExchange(std::shared_ptr<CollectiveContext> context,
               const ElementType& type, std::string_view name);

  CollectiveContext& context() const { return *context_; }
  const ElementType& type() const { return type_; }
  const std::string& name() const { return name_; }

  // Returns FailedPrecondition between Start and Finish.
  absl::Status CheckIdle() const;

  // Takes a pattern that the ranks agree on. Channels stay open.
  void Adopt(Pattern pattern);

  absl::Status Start(Direction direction, ErasedFields fields,
                     const Deadline& deadline);
  absl::Status Finish(ErasedFields fields, const Reducer* reducer,
                      const Deadline& deadline);

  // The target is ready when an exchange has started, and every message has
  // come.
  internal::WaitTarget wait_target();

 private:
  // The first Start that needs a peer's channels opens them, as it knows the
  // size.
  struct Channels {
    std::optional<internal::RawSender> out;
    std::optional<internal::RawReceiver> in;
    bool needs_flush = true;
  };
  struct Peer {
    Rank rank;
    Border border;
    Channels* channels;
    // These are the layouts of the border's two lists.
    internal::Datatype owned;
    internal::Datatype ghosts;
    std::vector<size_t> origins = {};
    // The first reverse exchange with shared nodes writes these.
    std::vector<FoldStep> fold_steps = {};
  };

  internal::CallFacts FactsOf(const char* call) const;
  absl::Status CheckFields(ErasedFields fields) const;
  absl::Status MakeRoom(Peer& peer, size_t size, const Deadline& deadline);
  absl::Status SendAll(ErasedFields fields, const Deadline& deadline);
  absl::Status ReceiveAll(ErasedFields fields, const Reducer* reducer,
                          const Deadline& deadline);
  // Packs this rank's shares of its shared nodes, if it has any.
  absl::StatusOr<ConstByteSpan> SaveOwnShares(ErasedFields fields);
  void FoldMessage(Peer& peer, const std::byte* packed,
                   ConstByteSpan own_shares, const Reducer& reducer,
                   ErasedFields fields);
  absl::Status CheckMessage(const Peer& peer, HaloHeader theirs, size_t size,
                            size_t expected) const;

  std::shared_ptr<CollectiveContext> context_;
  const ElementType& type_;
  const std::string name_;
  std::map<int, Channels> channels_;
  std::vector<Peer> peers_;  // They are in rank order.
  size_t field_size_ = 0;
  bool from_lists_ = false;
  bool origins_due_ = false;
  // The first reverse exchange of a pattern looks for its shared nodes.
  std::optional<FoldPlanner> fold_planner_;
  internal::Datatype shared_nodes_;
  AlignedStorage own_shares_;
  std::optional<HaloHeader> started_;
  internal::Handle<internal::ConditionState> arrival_;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_HALO_EXCHANGE_H_
