#include "pcomm/p2p/backlog.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "pcomm/p2p/match_key.h"

namespace pcomm::internal {

std::optional<uint64_t> Backlog::FirstIn(const Index& index,
                                         const Pattern& pattern) {
  const auto found = index.lower_bound({pattern, 0});
  if (found == index.end() || found->first != pattern) return std::nullopt;
  return found->second;
}

void Backlog::ReviveOldestAsk(const Pattern& pattern) {
  if (const auto ask = FirstIn(asks_by_pattern_, pattern))
    hopeful_.insert(*ask);
}

void Backlog::IndexAll() {
  for (; !unindexed_.empty(); unindexed_.pop_front()) {
    const auto& [message, exact] = unindexed_.front();
    messages_[message] = exact;
    for (const Pattern& pattern :
         {exact, Pattern(exact.first, MatchKey::kAnyTag)}) {
      messages_by_pattern_.insert({pattern, message});
      ReviveOldestAsk(pattern);
    }
  }
}

void Backlog::Add(uint64_t message, uint64_t context, int64_t tag) {
  unindexed_.emplace_back(message, Pattern(context, tag));
  if (!asks_.empty()) IndexAll();
}

void Backlog::Remove(uint64_t message) {
  if (!unindexed_.empty() && message >= unindexed_.front().first) {
    if (message == unindexed_.front().first) return unindexed_.pop_front();
    IndexAll();
  }
  if (messages_.empty()) return;
  const auto node = messages_.extract(message);
  if (node.empty()) return;
  messages_by_pattern_.erase({node.mapped(), message});
  messages_by_pattern_.erase(
      {{node.mapped().first, MatchKey::kAnyTag}, message});
}

bool Backlog::HasAnyIn(uint64_t group) {
  IndexAll();
  return std::ranges::any_of(
      MatchKey::ContextsOf(group), [&](uint64_t context) {
        return FirstIn(messages_by_pattern_, {context, MatchKey::kAnyTag})
            .has_value();
      });
}

std::vector<uint64_t> Backlog::AllIn(uint64_t group) {
  IndexAll();
  std::vector<uint64_t> messages;
  for (const uint64_t context : MatchKey::ContextsOf(group)) {
    const Pattern all = {context, MatchKey::kAnyTag};
    for (auto at = messages_by_pattern_.lower_bound({all, 0});
         at != messages_by_pattern_.end() && at->first == all; ++at) {
      messages.push_back(at->second);
    }
  }
  return messages;
}

void Backlog::AddAsk(const Ask& ask) {
  IndexAll();
  RemoveAsk(ask.ask);
  const Pattern pattern = {ask.context, ask.tag};
  asks_[ask.ask] = pattern;
  asks_by_pattern_.insert({pattern, ask.ask});
  ReviveOldestAsk(pattern);
}

bool Backlog::RemoveAsk(uint64_t ask) {
  const auto node = asks_.extract(ask);
  if (node.empty()) return false;
  hopeful_.erase(ask);
  asks_by_pattern_.erase({node.mapped(), ask});
  ReviveOldestAsk(node.mapped());
  return true;
}

std::vector<uint64_t> Backlog::AsksIn(uint64_t group) const {
  std::vector<uint64_t> asks;
  for (auto at = asks_by_pattern_.lower_bound({{group, MatchKey::kAnyTag}, 0});
       at != asks_by_pattern_.end() &&
       MatchKey::GroupOf(at->first.first) == group;
       ++at) {
    asks.push_back(at->second);
  }
  return asks;
}

std::optional<Backlog::Answer> Backlog::TakeAnswer() {
  while (!hopeful_.empty()) {
    const uint64_t ask = hopeful_.extract(hopeful_.begin()).value();
    if (const auto message = FirstIn(messages_by_pattern_, asks_.at(ask))) {
      RemoveAsk(ask);
      return Answer{ask, *message};
    }
  }
  return std::nullopt;
}

}  // namespace pcomm::internal
