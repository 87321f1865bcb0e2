#ifndef PCOMM_P2P_BACKLOG_H_
#define PCOMM_P2P_BACKLOG_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "pcomm/memory/recycler.h"
#include "pcomm/p2p/protocol.h"

namespace pcomm::internal {

// Holds the messages that wait their turn to go to one peer, and that peer's
// asks. Messages go by their transfer's number, which gives their order. Each
// operation takes logarithmic time, however many asks have no match.
class Backlog {
 public:
  struct Answer {
    uint64_t ask;
    uint64_t message;
  };

  explicit Backlog(Recycler& recycler) : unindexed_(recycler) {}

  bool empty() const { return unindexed_.empty() && messages_.empty(); }
  uint64_t oldest() const {
    return messages_.empty() ? unindexed_.front().first
                             : messages_.begin()->first;
  }

  void Add(uint64_t message, uint64_t context, int64_t tag);

  // Does nothing for a message that is not there.
  void Remove(uint64_t message);

  bool HasAnyIn(uint64_t group);
  std::vector<uint64_t> AllIn(uint64_t group);

  void AddAsk(const Ask& ask);
  // Returns false for an ask that is not there.
  bool RemoveAsk(uint64_t ask);
  std::vector<uint64_t> AsksIn(uint64_t group) const;

  // Returns false if TakeAnswer is sure to find nothing.
  bool MayHaveAnswer() const { return !hopeful_.empty(); }

  // Removes the oldest ask that has a match, and returns it with its oldest
  // match. That message stays.
  std::optional<Answer> TakeAnswer();

 private:
  using Pattern = std::pair<uint64_t, int64_t>;  // It is a context and a tag.
  using Index = absl::btree_set<std::pair<Pattern, uint64_t>>;

  static std::optional<uint64_t> FirstIn(const Index& index,
                                         const Pattern& pattern);
  void ReviveOldestAsk(const Pattern& pattern);
  void IndexAll();

  // While there is no ask and messages leave in order, the newest need no tree.
  using Message = std::pair<uint64_t, Pattern>;
  std::deque<Message, Recycled<Message>> unindexed_;

  absl::btree_map<uint64_t, Pattern> messages_;
  Index messages_by_pattern_;
  absl::btree_map<uint64_t, Pattern> asks_;
  Index asks_by_pattern_;
  // This holds the oldest ask of each pattern, unless that has no match.
  absl::btree_set<uint64_t> hopeful_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_BACKLOG_H_
