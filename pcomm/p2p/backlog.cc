#include "pcomm/p2p/backlog.h"

namespace pcomm::internal {

std::optional<uint64_t> Backlog::Oldest(const Index& index,
                                        const Pattern& pattern) {
  const auto found = index.lower_bound({pattern, 0});
  if (found == index.end() || found->first != pattern) return std::nullopt;
  return found->second;
}

void Backlog::Add(uint64_t message, uint64_t context, int64_t tag) {
  messages_[message] = {context, tag};
  for (const Pattern& pattern :
       {Pattern(context, tag), Pattern(context, MatchKey::kAnyTag)}) {
    messages_by_pattern_.insert({pattern, message});
    while (const std::optional<uint64_t> ask = Oldest(unmatched_, pattern)) {
      unmatched_.erase({pattern, *ask});
      hopeful_.insert(*ask);
    }
  }
}

void Backlog::Remove(uint64_t message) {
  const auto node = messages_.extract(message);
  if (node.empty()) return;
  messages_by_pattern_.erase({node.mapped(), message});
  messages_by_pattern_.erase(
      {{node.mapped().first, MatchKey::kAnyTag}, message});
}

std::optional<uint64_t> Backlog::AnyIn(uint64_t group) const {
  for (const uint64_t context : MatchKey::ContextsOf(group)) {
    if (const auto message =
            Oldest(messages_by_pattern_, {context, MatchKey::kAnyTag}))
      return message;
  }
  return std::nullopt;
}

std::vector<uint64_t> Backlog::AllIn(uint64_t group) const {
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
  ForgetAsk(ask.ask);
  asks_[ask.ask] = {ask.context, ask.tag};
  hopeful_.insert(ask.ask);
}

void Backlog::ForgetAsk(uint64_t ask) {
  const auto node = asks_.extract(ask);
  if (node.empty()) return;
  hopeful_.erase(ask);
  unmatched_.erase({node.mapped(), ask});
}

void Backlog::ForgetAsks() {
  asks_.clear();
  hopeful_.clear();
  unmatched_.clear();
}

std::optional<Backlog::Answer> Backlog::TakeAnswer() {
  while (!hopeful_.empty()) {
    const uint64_t ask = hopeful_.extract(hopeful_.begin()).value();
    const Pattern pattern = asks_.at(ask);
    if (const auto message = Oldest(messages_by_pattern_, pattern)) {
      asks_.erase(ask);
      return Answer{ask, *message};
    }
    unmatched_.insert({pattern, ask});
  }
  return std::nullopt;
}

}  // namespace pcomm::internal
