#ifndef PCOMM_CORE_MATCH_PATTERN_H_
#define PCOMM_CORE_MATCH_PATTERN_H_

#include <cstdint>
#include <limits>
#include <optional>

#include "pcomm/base/envelope.h"
#include "pcomm/base/rank.h"

namespace pcomm::internal {

// Says which messages of a group a receive takes.
//
// Its fields are whole words: an optional is written in parts and copied at
// once, and such a load waits for every earlier store that missed the cache.
struct MatchPattern {
  static constexpr int64_t kAny = std::numeric_limits<int64_t>::min();

  MatchPattern() = default;
  MatchPattern(const std::optional<Rank>& from, const std::optional<Tag>& with)
      : source(from ? from->value() : kAny), tag(with ? with->value() : kAny) {}

  int64_t source = kAny;
  int64_t tag = kAny;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_MATCH_PATTERN_H_
