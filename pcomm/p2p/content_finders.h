// MPI's messages are plain bytes, and a program may send several kinds in turn
// under one tag. These classes find from samples of the bytes which earlier
// message the next one resembles, and what numbers it holds. A wrong answer
// costs only ratio.

#ifndef PCOMM_P2P_CONTENT_FINDERS_H_
#define PCOMM_P2P_CONTENT_FINDERS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "pcomm/codec/element_type.h"

namespace pcomm::internal {

// Holds some words of a fragment. They lie at the same offsets whatever its
// length, and closer together at its front.
class Sample {
 public:
  Sample() = default;
  explicit Sample(std::span<const std::byte> fragment);

  std::span<const uint64_t> words() const { return {words_.data(), count_}; }

 private:
  std::array<uint64_t, 64> words_ = {};
  size_t count_ = 0;
};

// Finds after how many messages a series comes round to a similar one.
class PeriodFinder {
 public:
  static constexpr size_t kLongestPeriod = 16;

  // Takes the next message's whole size, and a sample of its first fragment.
  void Add(size_t size, const Sample& sample);

  size_t period() const { return period_; }
  // Returns the place of the last message within the period.
  size_t turn() const { return count_ % period_; }

 private:
  struct Seen {
    size_t size = 0;
    Sample sample;
  };

  // Returns in how many bits a word of the two differs, in the mean.
  static double Distance(const Seen& a, const Seen& b);

  // Each message lies at its number, modulo the length.
  std::array<Seen, kLongestPeriod> seen_;
  size_t count_ = 0;
  size_t period_ = 1;
  // This sums for each period by how much it has lately beaten the present one.
  std::array<double, kLongestPeriod + 1> leads_ = {};
};

// Finds whether fragments hold integers or floats, of 32 or 64 bits.
class TypeFinder {
 public:
  void Add(const Sample& sample);

  codec::ElementType type() const { return kTypes[chosen_]; }

 private:
  static constexpr std::array kTypes = {
      codec::ElementType::kFloat64, codec::ElementType::kFloat32,
      codec::ElementType::kInt64, codec::ElementType::kInt32};

  // Returns the index of the type that a word other than zero looks like.
  static size_t VoteOf(uint64_t word);

  std::array<float, kTypes.size()> votes_ = {};  // The older ones fade.
  size_t chosen_ = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_CONTENT_FINDERS_H_
