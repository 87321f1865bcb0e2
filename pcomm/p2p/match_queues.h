// These queues find the oldest message for a receive, and the oldest receive
// for a message, in logarithmic time whatever the wildcards.
//
// An Item has a `key` and a `serial`, of which lower ones are older. No queue
// owns its items.

#ifndef PCOMM_P2P_MATCH_QUEUES_H_
#define PCOMM_P2P_MATCH_QUEUES_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "pcomm/base/assertion.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/peer/group_table.h"

namespace pcomm::internal {

// Orders items by a pattern, and then by age.
template <typename Item>
class PatternIndex {
 public:
  bool empty() const { return items_.empty(); }

  void Insert(const MatchKey& pattern, Item& item) {
    items_[{pattern, item.serial}] = &item;
  }
  void Erase(const MatchKey& pattern, const Item& item) {
    items_.erase({pattern, item.serial});
  }

  // Returns the oldest item under exactly this pattern, or null.
  [[gnu::noinline]] Item* Oldest(const MatchKey& pattern) const {
    const auto found = items_.lower_bound({pattern, 0});
    return found != items_.end() && found->first.first == pattern
               ? found->second
               : nullptr;
  }

  // Returns the oldest item under any pattern that matches `key`, or null.
  [[gnu::noinline]] Item* OldestFor(const MatchKey& key) const {
    Item* oldest = nullptr;
    for (const MatchKey& pattern : PatternsOf(key)) {
      Item* const item = Oldest(pattern);
      if (item != nullptr &&
          (oldest == nullptr || item->serial < oldest->serial)) {
        oldest = item;
      }
    }
    return oldest;
  }

  // Returns the items whose pattern lies from `first` to `last`.
  std::vector<Item*> Between(const MatchKey& first,
                             const MatchKey& last) const {
    std::vector<Item*> items;
    for (auto at = items_.lower_bound({first, 0});
         at != items_.end() && at->first.first <= last; ++at) {
      items.push_back(at->second);
    }
    return items;
  }

 private:
  absl::btree_map<std::pair<MatchKey, uint64_t>, Item*> items_;
};

// Holds messages, each under all four patterns that match it.
template <typename Item>
class MessageQueue {
 public:
  bool empty() const { return index_.empty(); }

  void Insert(Item& message) {
    for (const MatchKey& pattern : PatternsOf(message.key)) {
      index_.Insert(pattern, message);
    }
  }
  void Erase(const Item& message) {
    for (const MatchKey& pattern : PatternsOf(message.key)) {
      index_.Erase(pattern, message);
    }
  }

  Item* Find(const MatchKey& pattern) const {
    return empty() ? nullptr : index_.Oldest(pattern);
  }
  std::vector<Item*> FindAll(const MatchKey& pattern) const {
    return index_.Between(pattern, pattern);
  }

 private:
  PatternIndex<Item> index_;
};

// Holds receives, each under its own pattern.
template <typename Item>
class ReceiveQueue {
 public:
  bool empty() const { return alone_ == nullptr && index_.empty(); }

  void Insert(Item& receive) {
    if (empty()) {
      alone_ = &receive;
      return;
    }
    for (Item* item : {std::exchange(alone_, nullptr), &receive}) {
      if (item == nullptr) continue;
      index_.Insert(item->key, *item);
      by_serial_[item->serial] = item;
    }
  }

  void Erase(const Item& receive) {
    PCOMM_ASSERT(WithSerial(receive.serial) == &receive);
    if (std::exchange(alone_, nullptr) != nullptr) return;
    index_.Erase(receive.key, receive);
    by_serial_.erase(receive.serial);
  }

  Item* Find(const MatchKey& key) const {
    if (alone_ != nullptr) return Matches(alone_->key, key) ? alone_ : nullptr;
    return index_.empty() ? nullptr : index_.OldestFor(key);
  }

  Item* WithSerial(uint64_t serial) const {
    if (alone_ != nullptr) return alone_->serial == serial ? alone_ : nullptr;
    const auto found = by_serial_.find(serial);
    return found == by_serial_.end() ? nullptr : found->second;
  }

  std::vector<Item*> InGroup(uint64_t group) const {
    if (alone_ != nullptr && MatchKey::GroupOf(alone_->key.context) == group) {
      return {alone_};
    }
    return index_.Between({group, MatchKey::kAnySource, MatchKey::kAnyTag},
                          {group + kContextsPerGroup - 1, 0, 0});
  }

  // Returns those whose serial is above `serial`, the oldest first.
  std::vector<Item*> NewerThan(uint64_t serial) const {
    std::vector<Item*> items;
    if (alone_ != nullptr && alone_->serial > serial) items.push_back(alone_);
    for (auto at = by_serial_.upper_bound(serial); at != by_serial_.end();
         ++at) {
      items.push_back(at->second);
    }
    return items;
  }
  std::vector<Item*> All() const { return NewerThan(0); }

 private:
  // A single receive, which is the usual case, stays out of the trees.
  Item* alone_ = nullptr;
  PatternIndex<Item> index_;
  absl::btree_map<uint64_t, Item*> by_serial_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_MATCH_QUEUES_H_
