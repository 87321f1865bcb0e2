#ifndef PCOMM_TESTING_PROGRAMS_DICE_H_
#define PCOMM_TESTING_PROGRAMS_DICE_H_

#include <cstddef>
#include <cstdint>
#include <random>
#include <utility>
#include <vector>

namespace pcomm::programs {

// Choices that are the same with every compiler and library. The first ones are
// read from given bytes, so that a fuzzer can change one at a time.
class Dice {
 public:
  explicit Dice(uint64_t seed, std::vector<uint8_t> first = {})
      : first_(std::move(first)), state_(seed) {
    for (const uint8_t byte : first_) state_ = Next() + byte;
  }

  // From 0 to `bound` - 1.
  size_t Below(size_t bound) {
    if (bound <= 256 && used_ < first_.size()) return first_[used_++] % bound;
    return (Next() >> 24) % bound;
  }
  size_t Between(size_t least, size_t most) {
    return least + Below(most - least + 1);
  }
  bool OneIn(size_t times) { return Below(times) == 0; }

  // A number of words: mostly small, and often beside a threshold of the
  // engine.
  size_t Length() {
    constexpr size_t kThresholds[] = {2, 6, 56, 256, 512, 1024, 1024, 4096};
    const size_t kind = Below(32);
    if (kind < 14) return Below(12);
    if (kind < 20) return Below(200);
    if (kind < 31) return kThresholds[Below(8)] + Below(3) - 1;
    return OneIn(4) ? Below(40'000) : Below(3000);
  }

 private:
  // Knuth's 64-bit linear congruential generator, whose high bits are good.
  using Engine = std::linear_congruential_engine<uint64_t, 6364136223846793005U,
                                                 1442695040888963407U, 0>;

  uint64_t Next() {
    state_ = Engine(state_)();
    return state_ ^ (state_ >> 32);
  }

  std::vector<uint8_t> first_;
  size_t used_ = 0;
  uint64_t state_;
};

}  // namespace pcomm::programs

#endif  // PCOMM_TESTING_PROGRAMS_DICE_H_
