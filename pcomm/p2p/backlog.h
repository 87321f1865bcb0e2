// The messages that wait their turn to go to one peer, and that peer's asks.

#ifndef PCOMM_P2P_BACKLOG_H_
#define PCOMM_P2P_BACKLOG_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "pcomm/p2p/protocol.h"

namespace pcomm::internal {

// Messages go by their transfer's number, which gives their order.
class Backlog {
 public:
  struct Answer {
    uint64_t ask;
    uint64_t message;
  };

  bool empty() const { return messages_.empty(); }
  uint64_t oldest() const { return messages_.begin()->first; }

  void Add(uint64_t message, uint64_t context, int64_t tag);
  void Remove(uint64_t message);

  // Returns a message of the group, if there is one.
  std::optional<uint64_t> AnyIn(uint64_t group) const;

  std::vector<uint64_t> AllIn(uint64_t group) const;

  void AddAsk(const Ask& ask);
  void ForgetAsk(uint64_t ask);
  void ForgetAsks();

  // The oldest ask that has a match, which it forgets, with its oldest match.
  bool MayHaveAnswer() const { return !hopeful_.empty(); }
  std::optional<Answer> TakeAnswer();

 private:
  using Pattern = std::pair<uint64_t, int64_t>;  // A context and a tag.
  using Index = absl::btree_set<std::pair<Pattern, uint64_t>>;

  static std::optional<uint64_t> Oldest(const Index& index,
                                        const Pattern& pattern);

  absl::btree_map<uint64_t, Pattern> messages_;
  Index messages_by_pattern_;
  absl::btree_map<uint64_t, Pattern> asks_;
  // Each ask is in one of these: it may have a match, or is known to have none.
  absl::btree_set<uint64_t> hopeful_;
  Index unmatched_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_BACKLOG_H_
