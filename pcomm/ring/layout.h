// A ring's memory has these parts, in this order.
//
//   doorbells   one word for each end
//   detours     a word per slot, written by the writer, rarely
//   credits     a word per slot, written by the reader; on lines of their own
//   slots       each: sequence word, element count, header, payload
//
// Memory starts out zeroed. Messages are numbered from 1.

#ifndef PCOMM_RING_LAYOUT_H_
#define PCOMM_RING_LAYOUT_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace pcomm::internal {

inline constexpr size_t kCacheLine = 64;
inline constexpr size_t kWord = sizeof(uint64_t);
inline constexpr uint32_t kMaxDepth = 1 << 16;
inline constexpr size_t kMaxRingBytes = size_t{1} << 40;

constexpr size_t RoundUp(size_t size, size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

// Returns a word that the other end may access at the same time. This is sound
// because every such word is aligned, and is only ever accessed through this
// function.
inline std::atomic_ref<uint64_t> SharedWord(std::byte* address) {
  return std::atomic_ref<uint64_t>(*reinterpret_cast<uint64_t*>(address));
}

// One end asks these things of the other through its doorbell word.
enum Doorbell : uint64_t {
  kSilent = 0,
  kArmed = 1,    // It no longer polls, and wants to hear of the next change.
  kStopped = 2,  // The reader takes no more messages.
};

// Holds the size and alignment of a type.
struct Extent {
  uint32_t size = 0;
  uint32_t alignment = 1;
};

struct RingLayout {
  static constexpr size_t kReaderDoorbell = 0;
  static constexpr size_t kWriterDoorbell = kWord;
  static constexpr size_t kDetours = 2 * kWord;
  // These two count from the start of a slot, where its sequence word lies.
  static constexpr size_t kCount = kWord;
  static constexpr size_t HeaderOffset(size_t alignment) {
    return RoundUp(2 * kWord, alignment);
  }

  // Returns nothing if the arguments are out of range, or the ring would be too
  // large.
  static constexpr std::optional<RingLayout> For(Extent element, Extent header,
                                                 uint64_t capacity,
                                                 uint32_t depth) {
    const auto is_alignment = [](uint32_t alignment) {
      return alignment != 0 && kCacheLine % alignment == 0;
    };
    if (depth == 0 || depth > kMaxDepth || element.size == 0 ||
        !is_alignment(element.alignment) || !is_alignment(header.alignment) ||
        capacity > kMaxRingBytes / element.size) {
      return std::nullopt;
    }
    const size_t header_end = HeaderOffset(header.alignment) + header.size;
    const size_t payload_size = capacity * element.size;
    size_t payload = RoundUp(header_end, element.alignment);
    if (payload + payload_size > kCacheLine) {
      payload = RoundUp(header_end, kCacheLine);
    }
    const size_t credits = RoundUp(kDetours + depth * kWord, kCacheLine);
    // In a shallow ring each end would otherwise keep taking the line that the
    // other is about to need.
    const size_t credit_stride = depth <= 4 ? kCacheLine : kWord;
    const RingLayout layout = {
        .depth = depth,
        .element_size = element.size,
        .capacity = capacity,
        .credits = credits,
        .credit_stride = credit_stride,
        .slots = RoundUp(credits + depth * credit_stride, 2 * kCacheLine),
        .stride = RoundUp(payload + payload_size, kCacheLine),
        .payload = payload};
    if (layout.size() > kMaxRingBytes) return std::nullopt;
    return layout;
  }

  constexpr bool is_deep() const { return depth > 16; }
  constexpr size_t size() const { return SlotOffset(depth); }
  // Returns the bytes from a slot's count to its last element.
  constexpr size_t MessageSize(size_t count) const {
    return payload - kWord + count * element_size;
  }
  constexpr size_t SlotOffset(uint32_t slot) const {
    return slots + slot * stride;
  }
  constexpr size_t CreditOffset(uint32_t slot) const {
    return credits + slot * credit_stride;
  }
  constexpr uint32_t After(uint32_t slot) const {
    return slot + 1 == depth ? 0 : slot + 1;
  }

  // `distance` is at most the depth.
  constexpr uint32_t Ahead(uint32_t slot, uint32_t distance) const {
    return slot + distance - (slot + distance < depth ? 0 : depth);
  }

  // The reader looks for each message in the slot after the last one's. When
  // the writer uses another, it writes no sequence word, but a detour word:
  // DetourBase plus the slot. The base grows with every lap, so that a stale
  // word never passes for a current one.
  constexpr size_t DetourOffset(uint64_t sequence) const {
    return kDetours + sequence % depth * kWord;
  }
  constexpr uint64_t DetourBase(uint64_t sequence) const {
    return sequence - sequence % depth + depth;
  }

  uint32_t depth = 0;
  uint32_t element_size = 0;
  size_t capacity = 0;  // A slot holds so many elements.
  size_t credits = 0;   // The credits start at this offset in the ring.
  size_t credit_stride = 0;
  size_t slots = 0;    // The slots start at this offset in the ring.
  size_t stride = 0;   // Slots lie so many bytes apart.
  size_t payload = 0;  // The elements start at this offset in a slot.
};

}  // namespace pcomm::internal

#endif  // PCOMM_RING_LAYOUT_H_
