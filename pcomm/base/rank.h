#ifndef PCOMM_BASE_RANK_H_
#define PCOMM_BASE_RANK_H_

#include <compare>
#include <ostream>
#include <string>
#include <utility>

namespace pcomm {

// A member's place in a group, from 0. A type of its own, so that it cannot be
// passed for a count or a tag.
//
//   const pcomm::Rank right((world.rank().value() + 1) % world.size());
class Rank {
 public:
  constexpr Rank() = default;
  constexpr explicit Rank(int value) : value_(value) {}

  constexpr int value() const { return value_; }

  constexpr auto operator<=>(const Rank&) const = default;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, Rank rank) {
    sink.Append(std::to_string(rank.value_));
  }
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, Rank rank) {
    return Hash::combine(std::move(hash), rank.value_);
  }
  friend std::ostream& operator<<(std::ostream& out, Rank rank) {
    return out << rank.value_;
  }

 private:
  int value_ = 0;
};

}  // namespace pcomm

#endif  // PCOMM_BASE_RANK_H_
