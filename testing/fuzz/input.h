// Turns a fuzzer's bytes into choices. Clang has a class for this, but the
// corpora also run in builds with g++.

#ifndef PCOMM_TESTING_FUZZ_INPUT_H_
#define PCOMM_TESTING_FUZZ_INPUT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <span>
#include <string>

// Each fuzz target defines it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace pcomm {

// Once the bytes are used up, every choice is the lowest.
class FuzzInput {
 public:
  FuzzInput(const uint8_t* data, size_t size) : left_(data, size) {}

  size_t size() const { return left_.size(); }

  // Both ends included. Takes only as many bytes as the range needs.
  template <typename T>
  T Between(T low, T high) {
    const uint64_t range =
        static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
    uint64_t bits = 0;
    for (int shift = 0; shift < 64 && range >> shift != 0; shift += 8) {
      for (const uint8_t byte : Take(1)) bits |= uint64_t{byte} << shift;
    }
    if (range != ~uint64_t{0}) bits %= range + 1;
    return static_cast<T>(static_cast<uint64_t>(low) + bits);
  }
  template <typename T>
  T Any() {
    return Between(std::numeric_limits<T>::min(),
                   std::numeric_limits<T>::max());
  }
  bool Coin() { return Between(0, 1) == 1; }
  template <typename Choices>
  auto OneOf(const Choices& choices) {
    return std::begin(choices)[Between<size_t>(0, std::size(choices) - 1)];
  }

  // As many as there are, up to `most`.
  std::span<const uint8_t> Take(size_t most) {
    const std::span<const uint8_t> taken = left_.first(std::min(most, size()));
    left_ = left_.subspan(taken.size());
    return taken;
  }
  void Fill(std::byte* to, size_t most) {
    std::ranges::copy(std::as_bytes(Take(most)), to);
  }
  std::string Text(size_t longest) {
    return AsText(Take(Between<size_t>(0, longest)));
  }
  std::string Rest() { return AsText(Take(size())); }

 private:
  static std::string AsText(std::span<const uint8_t> bytes) {
    return {bytes.begin(), bytes.end()};
  }

  std::span<const uint8_t> left_;
};

}  // namespace pcomm

#endif  // PCOMM_TESTING_FUZZ_INPUT_H_
