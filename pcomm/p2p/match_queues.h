// These queues find the oldest message for a receive, and the oldest receive
// for a message, in logarithmic time whatever the wildcards.
//
// Most matches are among the oldest few, so new items only join a list. When a
// search has to look further, the list's items also go into buckets by their
// keys. What those cannot answer, such as a wildcard among many messages, moves
// the items into the trees:
//
//   older                             |   newer
//   trees, by pattern and by serial   |   list, and perhaps buckets
//
// An Item has a `key`, a `serial` of which lower ones are older, and `links`.
// It is in one queue at a time, and no queue owns its items.

#ifndef PCOMM_P2P_MATCH_QUEUES_H_
#define PCOMM_P2P_MATCH_QUEUES_H_

#include <bit>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "pcomm/memory/recycler.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

template <typename Item>
struct QueueLinks {
  struct Neighbours {
    Item* older = nullptr;
    Item* newer = nullptr;
  };

  bool is_listed = false;
  Neighbours in_list;
  Neighbours in_bucket;
};

// Chains items from the oldest to the newest, through one member of their
// links.
template <typename Item, auto kNeighbours>
struct Chain {
  void Append(Item& item) {
    item.links.*kNeighbours = {newest, nullptr};
    (newest == nullptr ? oldest : (newest->links.*kNeighbours).newer) = &item;
    newest = &item;
  }

  void Erase(const Item& item) {
    const auto [older, newer] = item.links.*kNeighbours;
    (older == nullptr ? oldest : (older->links.*kNeighbours).newer) = newer;
    (newer == nullptr ? newest : (newer->links.*kNeighbours).older) = older;
  }

  // Returns the oldest item that passes, or null. Returns nothing if that would
  // take a long search.
  template <typename Test>
  std::optional<Item*> Find(Test test) const {
    constexpr int kMostToScan = 32;
    Item* item = oldest;
    for (int scanned = 0; item != nullptr && !test(*item);
         item = (item->links.*kNeighbours).newer) {
      if (++scanned == kMostToScan) return std::nullopt;
    }
    return item;
  }

  Item* oldest = nullptr;
  Item* newest = nullptr;
};

enum class MatchSide { kMessages, kReceives };

template <typename Item, MatchSide kSide>
class MatchQueue {
 public:
  explicit MatchQueue(Recycler& recycler)
      : buckets_(recycler), by_pattern_(recycler), by_serial_(recycler) {}

  bool empty() const { return list_.oldest == nullptr && by_serial_.empty(); }

  void Insert(Item& item) {
    if (item.serial < newest_serial_ && !empty()) return InsertOutOfTurn(item);
    newest_serial_ = item.serial;
    item.links.is_listed = true;
    list_.Append(item);
    ++listed_;
    if (!buckets_.empty()) AddToBucket(item);
  }

  void Erase(Item& item) {
    if (!item.links.is_listed) return Unindex(item);
    item.links.is_listed = false;
    list_.Erase(item);
    --listed_;
    if (list_.oldest != nullptr) Prefetch(*list_.oldest);
    if (buckets_.empty()) return;
    // Out of order, the next one may well be the one before.
    if (const Item* const older = item.links.in_list.older) Prefetch(*older);
    BucketOf(item.key).Erase(item);
    if (listed_ == 0) buckets_.clear();
  }

  // Returns the oldest item that matches the other side's key, or null.
  Item* Find(const MatchKey& key) const {
    Item* const first = list_.oldest;
    if (by_serial_.empty() && (first == nullptr || IsMatch(*first, key)))
      return first;
    return Search(key);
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

  using Bucket = Chain<Item, &QueueLinks<Item>::in_bucket>;

  // The oldest item is the likeliest to be next, and of a long queue it has
  // left the cache.
  static void Prefetch(const Item& item) {
    for (size_t at = 0; at < sizeof item; at += kCacheLine)
      __builtin_prefetch(reinterpret_cast<const std::byte*>(&item) + at);
  }

  static bool IsMatch(const Item& item, const MatchKey& key) {
    return kHoldsMessages ? Matches(key, item.key) : Matches(item.key, key);
  }

  // A pattern's form says which wildcards it has, as an index into PatternsOf.
  static constexpr size_t kExact = 0;
  static constexpr size_t kForms = 4;
  static size_t FormOf(const MatchKey& pattern) {
    return (pattern.peer == MatchKey::kAnySource ? 1 : 0) +
           (pattern.tag == MatchKey::kAnyTag ? 2 : 0);
  }

  [[gnu::noinline]] Item* Search(const MatchKey& key) const {
    if (Item* const indexed = by_serial_.empty() ? nullptr : FindIndexed(key))
      return indexed;
    const bool suits_buckets = !kHoldsMessages || FormOf(key) == kExact;
    std::optional<Item*> found;
    if (buckets_.empty() || !suits_buckets)
      found = list_.Find([&](const Item& item) { return IsMatch(item, key); });
    if (!found && suits_buckets) found = FindInBuckets(key);
    if (found) return *found;
    IndexAll();
    return FindIndexed(key);
  }

  // Tags that follow each other get buckets that do, and so never share one
  // before they have gone round the table.
  Bucket& BucketOf(const MatchKey& key) const {
    const uint64_t tag = key.tag;
    const uint64_t round = tag >> std::countr_zero(buckets_.size());
    const uint64_t rest =
        (key.context + key.peer + (round << 32)) * 0x9e3779b97f4a7c15;
    return buckets_[(tag + (rest >> 32)) & (buckets_.size() - 1)];
  }

  void AddToBucket(Item& item) const {
    if (!kHoldsMessages) forms_in_buckets_.set(FormOf(item.key));
    BucketOf(item.key).Append(item);
  }

  std::optional<Item*> FindInBuckets(const MatchKey& key) const {
    if (buckets_.size() < listed_) {
      buckets_.assign(std::bit_ceil(listed_), {});
      forms_in_buckets_ = 1 << kExact;
      for (Item* item = list_.oldest; item != nullptr;
           item = item->links.in_list.newer)
        AddToBucket(*item);
    }
    Item* oldest = nullptr;
    for (size_t form = 0; form < kForms; ++form) {
      if (!forms_in_buckets_[form]) continue;
      const MatchKey pattern = form == kExact ? key : PatternsOf(key)[form];
      const std::optional<Item*> found = BucketOf(pattern).Find(
          [&](const Item& item) { return item.key == pattern; });
      if (!found) return std::nullopt;
      oldest = OlderOf(oldest, *found);
    }
    return oldest;
  }

  static Item* OlderOf(Item* a, Item* b) {
    return a == nullptr || (b != nullptr && b->serial < a->serial) ? b : a;
  }

  // A message that a probe gives back is often the oldest again.
  [[gnu::noinline]] void InsertOutOfTurn(Item& item) {
    Item* const first = list_.oldest;
    if (!by_serial_.empty() || !buckets_.empty() ||
        first->serial < item.serial) {
      IndexAll();
      return Index(item);
    }
    item.links.is_listed = true;
    item.links.in_list = {nullptr, first};
    first->links.in_list.older = list_.oldest = &item;
    ++listed_;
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
    for (Item* item = list_.oldest; item != nullptr;
         item = item->links.in_list.newer)
      Index(*item);
    list_ = {};
    listed_ = 0;
    buckets_.clear();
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
      if (forms_[form])
        oldest = OlderOf(oldest, OldestUnder(PatternsOf(key)[form]));
    }
    return oldest;
  }

  uint64_t newest_serial_ = 0;

  // A search may move items from the list into the trees.
  mutable Chain<Item, &QueueLinks<Item>::in_list> list_;
  mutable size_t listed_ = 0;
  // There are none, or a power of two.
  mutable std::vector<Bucket, Recycled<Bucket>> buckets_;
  mutable std::bitset<kForms> forms_in_buckets_;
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
