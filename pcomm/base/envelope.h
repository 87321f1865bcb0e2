// How tagged messages are addressed.

#ifndef PCOMM_BASE_ENVELOPE_H_
#define PCOMM_BASE_ENVELOPE_H_

#include <compare>
#include <cstddef>
#include <optional>
#include <ostream>
#include <string>
#include <utility>

#include "pcomm/base/rank.h"

namespace pcomm {

// Any number by which a receiver picks messages.
class Tag {
 public:
  constexpr Tag() = default;
  constexpr explicit Tag(int value) : value_(value) {}

  constexpr int value() const { return value_; }

  constexpr auto operator<=>(const Tag&) const = default;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, Tag tag) {
    sink.Append(std::to_string(tag.value_));
  }
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, Tag tag) {
    return Hash::combine(std::move(hash), tag.value_);
  }
  friend std::ostream& operator<<(std::ostream& out, Tag tag) {
    return out << tag.value_;
  }

 private:
  int value_ = 0;
};

inline constexpr std::optional<Rank> kAnyRank = std::nullopt;
inline constexpr std::optional<Tag> kAnyTag = std::nullopt;

// What a receiver learns about a message.
struct Envelope {
  Rank source;
  Tag tag;
  size_t count = 0;  // Of elements.
};

}  // namespace pcomm

#endif  // PCOMM_BASE_ENVELOPE_H_
