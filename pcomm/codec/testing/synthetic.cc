#include "pcomm/codec/testing/synthetic.h"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <random>
#include <vector>

#include "pcomm/codec/element_type.h"

namespace pcomm::codec {
namespace {

// Stays well within 53 bits, which a double holds exactly.
struct Oscillator {
  int64_t Step() {
    velocity -= position / 65536 * stiffness;
    return position += velocity;
  }

  int64_t position;
  int64_t stiffness;
  int64_t velocity = 0;
};

int64_t RandomPosition(std::mt19937_64& random) {
  return static_cast<int64_t>(random()) >> 13;
}

uint64_t BitsOf(int64_t position, ElementType type) {
  if (type == ElementType::kFloat64) {
    return std::bit_cast<uint64_t>(static_cast<double>(position) * 0x1p-50);
  }
  if (type == ElementType::kFloat32) {
    return std::bit_cast<uint32_t>(static_cast<float>(position >> 28) *
                                   0x1p-22F);
  }
  const size_t bits = 8 * ElementBytes(type);
  return bits == 64 ? position : position >> (53 - bits);
}

uint64_t SpecialBits(ElementType type, std::mt19937_64& random) {
  const size_t bits = 8 * ElementBytes(type);
  const uint64_t sign = uint64_t{1} << (bits - 1);
  const uint64_t fraction = (sign - 1) >> (bits == 64   ? 11
                                           : bits == 32 ? 8
                                                        : 5);
  const uint64_t infinity = (sign - 1) & ~fraction;
  const uint64_t payload = random() & fraction;
  const uint64_t choices[] = {
      0, 1, payload, infinity - 1, infinity, infinity + 1, infinity | payload};
  const uint64_t magnitude = choices[random() % std::size(choices)];
  return magnitude | (random() & sign);
}

}  // namespace

Messages Synthesize(Pattern pattern, ElementType type, size_t elements,
                    size_t steps) {
  constexpr size_t kTileElements = 37;
  std::mt19937_64 random(elements);
  std::vector<Oscillator> oscillators;
  oscillators.reserve(elements);
  for (size_t i = 0; i < elements; ++i) {
    oscillators.push_back({.position = RandomPosition(random),
                           .stiffness = static_cast<int64_t>(random() % 256)});
  }
  const size_t size = ElementBytes(type);
  std::vector<uint64_t> bits(elements);
  Messages messages(steps, Message(elements * size));
  for (size_t step = 0; step < steps; ++step) {
    for (size_t i = 0; i < elements; ++i) {
      const int64_t position = oscillators[i].Step();
      switch (pattern) {
        case Pattern::kSmooth:
          bits[i] = BitsOf(position, type);
          break;
        case Pattern::kSpecial:
          bits[i] = i / 8 % 4 == 1 && random() % 16 == 0
                        ? SpecialBits(type, random)
                        : BitsOf(position, type);
          break;
        case Pattern::kTiny:
          bits[i] = (position + (int64_t{1} << 51)) >> (size == 8 ? 0 : 29);
          break;
        case Pattern::kRandom:
          bits[i] = random();
          break;
        case Pattern::kNoise:
          bits[i] = BitsOf(RandomPosition(random), type);
          break;
        case Pattern::kMostlyStill:
          if (step == 0 || i == step * 101 % elements) bits[i] = random();
          break;
        case Pattern::kTiled:
          bits[i] = i < kTileElements ? random() : bits[i - kTileElements];
          break;
      }
      std::memcpy(&messages[step][i * size], &bits[i], size);
    }
  }
  return messages;
}

}  // namespace pcomm::codec
