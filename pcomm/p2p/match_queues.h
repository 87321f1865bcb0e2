// These queues find the oldest message for a receive, and the oldest receive
// for a message, in logarithmic time whatever the wildcards.
//
// Most matches are among the oldest few. So new items only join a list, and
// move into the trees when a search has to look further:
//
//   older   trees, by pattern and by serial   |   list   newer
//
// An Item has a `key`, a `serial` of which lower ones are older, and `links`.
// It is in one queue at a time, and no queue owns its items.

#ifndef PCOMM_P2P_MATCH_QUEUES_H_
#define PCOMM_P2P_MATCH_QUEUES_H_

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "pcomm/memory/recycler.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/peer/group_table.h"

namespace pcomm::internal {

template <typename Item>
struct QueueLinks {
  bool is_listed = false;
  Item* older = nullptr;
  Item* newer = nullptr;
};

enum class MatchSide { kMessages, kReceives };

template <typename Item, MatchSide kSide>
class MatchQueue {
 public:
  explicit MatchQueue(Recycler& recycler)
      : by_pattern_(recycler), by_serial_(recycler) {}

  bool empty() const { return oldest_ == nullptr && by_serial_.empty(); }

  void Insert(Item& item) {
    if (item.serial < newest_serial_ && !empty()) {
      IndexAll();
      return Index(item);
    }
    newest_serial_ = item.serial;
    item.links = {true, newest_, nullptr};
    (newest_ == nullptr ? oldest_ : newest_->links.newer) = &item;
    newest_ = &item;
  }

  void Erase(Item& item) {
    if (!item.links.is_listed) return Unindex(item);
    const auto [is_listed, older, newer] = item.links;
    (older == nullptr ? oldest_ : older->links.newer) = newer;
    (newer == nullptr ? newest_ : newer->links.older) = older;
    item.links.is_listed = false;
  }

  // Returns the oldest item that matches the other side's key, or null.
  Item* Find(const MatchKey& key) const {
    if (!by_serial_.empty()) {
      if (Item* const indexed = FindIndexed(key)) return indexed;
    }
    constexpr int kMostToScan = 32;
    Item* item = oldest_;
    for (int scanned = 0; item != nullptr && scanned < kMostToScan; ++scanned) {
      if (kHoldsMessages ? Matches(key, item->key) : Matches(item->key, key))
        return item;
      item = item->links.newer;
    }
    if (item == nullptr) return nullptr;
    IndexAll();
    return FindIndexed(key);
  }

  Item* WithSerial(uint64_t serial) const {
    IndexAll();
    const auto found = by_serial_.find(serial);
    return found == by_serial_.end() ? nullptr : found->second;
  }

  std::vector<Item*> InGroup(uint64_t group) const {
    IndexAll();
    if (kHoldsMessages) IndexUnder(kExact);
    std::vector<Item*> items;
    for (auto at = by_pattern_.lower_bound(
             {{group, MatchKey::kAnySource, MatchKey::kAnyTag}, 0});
         at != by_pattern_.end() &&
         MatchKey::GroupOf(at->first.first.context) == group;
         ++at) {
      if (at->first.first == at->second->key) items.push_back(at->second);
    }
    return items;
  }

  // Returns those whose serial is above `serial`, the oldest first.
  std::vector<Item*> NewerThan(uint64_t serial) const {
    IndexAll();
    std::vector<Item*> items;
    for (auto at = by_serial_.upper_bound(serial); at != by_serial_.end();
         ++at) {
      items.push_back(at->second);
    }
    return items;
  }
  std::vector<Item*> All() const { return NewerThan(0); }

 private:
  template <typename Key>
  using Tree = absl::btree_map<Key, Item*, std::less<Key>,
                               Recycled<std::pair<const Key, Item*>>>;

  static constexpr bool kHoldsMessages = kSide == MatchSide::kMessages;

  // A pattern's form says which wildcards it has, as an index into PatternsOf.
  static constexpr size_t kExact = 0;
  static constexpr size_t kForms = 4;
  static size_t FormOf(const MatchKey& pattern) {
    return (pattern.peer == MatchKey::kAnySource ? 1 : 0) +
           (pattern.tag == MatchKey::kAnyTag ? 2 : 0);
  }

  // A receive stands under its own pattern, and a message under its pattern of
  // each form that a search has had.
  template <typename Function>
  void ForEachPatternOf(const Item& item, Function function) const {
    if (!kHoldsMessages) return function(item.key);
    for (size_t form = 0; form < kForms; ++form) {
      if (forms_[form]) function(PatternsOf(item.key)[form]);
    }
  }

  [[gnu::noinline]] void Index(Item& item) const {
    item.links.is_listed = false;
    if (!kHoldsMessages) forms_.set(FormOf(item.key));
    by_serial_.insert(by_serial_.end(), {item.serial, &item});
    ForEachPatternOf(item, [&](const MatchKey& pattern) {
      by_pattern_[{pattern, item.serial}] = &item;
    });
  }

  [[gnu::noinline]] void Unindex(const Item& item) {
    ForEachPatternOf(item, [&](const MatchKey& pattern) {
      by_pattern_.erase({pattern, item.serial});
    });
    by_serial_.erase(item.serial);
    if (by_serial_.empty()) forms_.reset();
  }

  [[gnu::noinline]] void IndexAll() const {
    for (; oldest_ != nullptr; oldest_ = oldest_->links.newer) Index(*oldest_);
    newest_ = nullptr;
  }

  void IndexUnder(size_t form) const {
    if (forms_[form]) return;
    forms_.set(form);
    for (const auto& [serial, item] : by_serial_) {
      by_pattern_[{PatternsOf(item->key)[form], serial}] = item;
    }
  }

  Item* OldestUnder(const MatchKey& pattern) const {
    const auto found = by_pattern_.lower_bound({pattern, 0});
    return found != by_pattern_.end() && found->first.first == pattern
               ? found->second
               : nullptr;
  }

  [[gnu::noinline]] Item* FindIndexed(const MatchKey& key) const {
    if (kHoldsMessages) {
      IndexUnder(FormOf(key));
      return OldestUnder(key);
    }
    Item* oldest = nullptr;
    for (size_t form = 0; form < kForms; ++form) {
      Item* const item =
          forms_[form] ? OldestUnder(PatternsOf(key)[form]) : nullptr;
      if (item != nullptr &&
          (oldest == nullptr || item->serial < oldest->serial))
        oldest = item;
    }
    return oldest;
  }

  uint64_t newest_serial_ = 0;

  // A search may move items from the list into the trees.
  mutable Item* oldest_ = nullptr;
  mutable Item* newest_ = nullptr;
  mutable Tree<std::pair<MatchKey, uint64_t>> by_pattern_;
  mutable Tree<uint64_t> by_serial_;
  mutable std::bitset<kForms> forms_;  // These occur in `by_pattern_`.
};

template <typename Item>
using MessageQueue = MatchQueue<Item, MatchSide::kMessages>;
template <typename Item>
using ReceiveQueue = MatchQueue<Item, MatchSide::kReceives>;

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_MATCH_QUEUES_H_
