// Finds the oldest message for a receive, and the oldest receive for a message,
// in logarithmic time whatever the wildcards. Lower serials are older.

#ifndef PCOMM_P2P_MATCH_QUEUES_H_
#define PCOMM_P2P_MATCH_QUEUES_H_

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "pcomm/p2p/protocol.h"

namespace pcomm::internal {

// The patterns that match a message's address.
inline std::array<MatchKey, 4> PatternsOf(const MatchKey& key) {
  const auto [context, source, tag] = key;
  return {{key,
           {context, MatchKey::kAnySource, tag},
           {context, source, MatchKey::kAnyTag},
           {context, MatchKey::kAnySource, MatchKey::kAnyTag}}};
}

inline bool Matches(const MatchKey& pattern, const MatchKey& key) {
  return pattern.context == key.context &&
         (pattern.source == key.source ||
          pattern.source == MatchKey::kAnySource) &&
         (pattern.tag == key.tag || pattern.tag == MatchKey::kAnyTag);
}

// Items by pattern, and then by age.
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
  // Of those whose pattern matches a message's address.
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
  [[gnu::noinline]] Item* Oldest(const MatchKey& pattern) const {
    const auto found = items_.lower_bound({pattern, 0});
    return found != items_.end() && found->first.first == pattern
               ? found->second
               : nullptr;
  }

  // Returns those whose pattern lies from `first` to `last`.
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

// An Item has an `address` and a `serial`. The queues do not own their items.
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

template <typename Item>
class ReceiveQueue {
 public:
  void Insert(Item& receive) {
    if (alone_ == nullptr && index_.empty()) {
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
    if (std::exchange(alone_, nullptr) != nullptr) return;
    index_.Erase(receive.key, receive);
    by_serial_.erase(receive.serial);
  }

  Item* Find(const MatchKey& key) const {
    if (alone_ != nullptr) {
      return Matches(alone_->key, key) ? alone_ : nullptr;
    }
    return index_.empty() ? nullptr : index_.OldestFor(key);
  }
  Item* WithSerial(uint64_t serial) const {
    if (alone_ != nullptr) return alone_->serial == serial ? alone_ : nullptr;
    const auto found = by_serial_.find(serial);
    return found == by_serial_.end() ? nullptr : found->second;
  }

  bool empty() const { return alone_ == nullptr && index_.empty(); }

  std::vector<Item*> InGroup(uint64_t group) const {
    if (alone_ != nullptr && MatchKey::GroupOf(alone_->key.context) == group)
      return {alone_};
    return index_.Between({group, MatchKey::kAnySource, MatchKey::kAnyTag},
                          {group + kContextsPerGroup - 1, 0, 0});
  }

  // Oldest first.
  std::vector<Item*> All() const {
    std::vector<Item*> all;
    if (alone_ != nullptr) all.push_back(alone_);
    for (const auto& [serial, item] : by_serial_) all.push_back(item);
    return all;
  }

 private:
  // A single receive, which is the usual case, stays out of the trees.
  Item* alone_ = nullptr;
  PatternIndex<Item> index_;
  absl::btree_map<uint64_t, Item*> by_serial_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_MATCH_QUEUES_H_
