// The two ends of a ring of slots are logic over memory that they are given.
//
//   writer                                      reader
//   ------                                      ------
//   Lend, and fill the slot
//   Publish    -- the slot's sequence word ->   Peek, Take
//                                               read the slot
//   IsFree     <-- the slot's credit word --    Free
//
// The writer fills a free slot and publishes it with a release store of the
// message's number. The reader takes messages in that order, and frees each
// slot, in any order, with a release store of the same number into the slot's
// credit word. Each end is used by one thread at a time, and trusts nothing
// that it reads from the memory.

#ifndef PCOMM_RING_RING_H_
#define PCOMM_RING_RING_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "pcomm/base/fence.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

// Describes what Publish changed, for a carrier that has to repeat it in the
// reader's memory. The carrier writes first the bytes, and then the flag.
struct Publication {
  size_t offset;
  size_t size;
  size_t flag_offset;
  uint64_t flag;
};

// Holds what both ends know.
class RingEnd {
 public:
  RingEnd() = default;
  RingEnd(const RingLayout& layout, std::byte* memory)
      : layout_(layout), memory_(memory) {}

  const RingLayout& layout() const { return layout_; }
  std::byte* slot(uint32_t index) const {
    return memory_ + layout_.SlotOffset(index);
  }
  std::atomic_ref<uint64_t> reader_doorbell() const {
    return word(RingLayout::kReaderDoorbell);
  }
  std::atomic_ref<uint64_t> writer_doorbell() const {
    return word(RingLayout::kWriterDoorbell);
  }
  std::atomic_ref<uint64_t> credit(uint32_t index) const {
    return word(layout_.CreditOffset(index));
  }

  // Returns how many messages this end has published or taken.
  uint64_t sequence() const { return sequence_; }
  // Returns how many bytes the elements of those messages had.
  uint64_t bytes() const { return elements_ * layout_.element_size; }

 protected:
  std::atomic_ref<uint64_t> word(size_t offset) const {
    return SharedWord(memory_ + offset);
  }

  RingLayout layout_;
  std::byte* memory_ = nullptr;
  uint64_t sequence_ = 0;
  uint64_t elements_ = 0;
  uint32_t expected_ = 0;  // The reader looks here for the next message.
};

class RingWriter : public RingEnd {
 public:
  RingWriter() = default;
  RingWriter(const RingLayout& layout, std::byte* memory)
      : RingEnd(layout, memory), states_(layout.depth, kFree) {}

  // Returns the slot in which the reader expects the next message.
  uint32_t next() const { return expected_; }
  bool NextIsFree() { return IsFree(expected_); }

  // Does the same if the reader frees slots in order. One look at a credit then
  // vouches for half the ring, and the reader keeps its line of credits
  // meanwhile.
  bool NextIsFreeInOrder() {
    return states_[expected_] == kFree || LookAhead();
  }

  // Returns whether a run of slots from the next one on is free. A writer that
  // has caught up waits for that, or both ends would fight over each line of
  // credits.
  bool RunIsFree() {
    return IsFree(layout_.Ahead(expected_, layout_.depth / 4)) &&
           IsFree(expected_);
  }

  // Returns any free slot, and the next if possible. It takes time in
  // proportion to the depth when there is none.
  std::optional<uint32_t> AnyFree() {
    uint32_t index = expected_;
    do {
      // A reader that frees slots in order has freed the expected one by now.
      if (IsFree(index)) return NextIsFree() ? expected_ : index;
      index = layout_.After(index);
    } while (index != expected_);
    return std::nullopt;
  }

  // A free slot is lent, and then either taken back or published.
  void Lend(uint32_t index) { states_[index] = kLent; }
  void TakeBack(uint32_t index) { states_[index] = kFree; }

  // `count` must be within the capacity.
  Publication Publish(uint32_t index, size_t count) {
    const uint64_t sequence = sequence_ + 1;
    const size_t offset = layout_.SlotOffset(index);
    Publication change = {.offset = offset + kWord,
                          .size = layout_.MessageSize(count),
                          .flag_offset = offset,
                          .flag = sequence};
    if (ABSL_PREDICT_FALSE(index != expected_)) {
      change.flag_offset = layout_.DetourOffset(sequence);
      change.flag = layout_.DetourBase(sequence) + index;
    }
    std::byte* const memory = memory_;
    SharedWord(memory + offset + RingLayout::kCount)
        .store(count, std::memory_order_relaxed);
    SharedWord(memory + change.flag_offset)
        .store(change.flag, std::memory_order_release);
    sequence_ = sequence;
    elements_ += count;
    states_[index] = sequence;
    expected_ = layout_.After(index);
    last_size_ = change.size;
    // There may be no idle time before the next loan.
    if (states_[expected_] != kFree)
      __builtin_prefetch(memory + layout_.CreditOffset(expected_));
    return change;
  }

  // Returns how many published messages the reader has not freed.
  size_t CountUnfreed() {
    size_t unfreed = 0;
    for (uint32_t index = 0; index < layout_.depth; ++index) {
      if (!IsFree(index) && states_[index] != kLent) ++unfreed;
    }
    return unfreed;
  }

  // Spends a little idle time on the next messages, and returns whether there
  // is more to do. Filling a slot stalls on each line that the reader's cache
  // still holds, so this claims as many lines as the last message had, by
  // storing to them. The first line is left alone, because the reader polls it.
  // A writer must therefore read nothing back from a slot that has been freed.
  ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS bool PrepareNext() {
    constexpr size_t kBytesPerCall = 16 * kCacheLine;
    // Large messages are often the chunks of a larger one.
    constexpr size_t kSmallestChunk = 4 << 10;
    constexpr size_t kMostToClaim = 256 << 10;
    if (claiming_ <= sequence_) ClaimFor(sequence_ + 1);
    const size_t goal = kWord + last_size_;
    const auto ahead = static_cast<uint32_t>(claiming_ - sequence_ - 1);
    // The last slot is the one just sent, whose credit the reader has claimed.
    if (ahead > 0 && (goal < kSmallestChunk || ahead + 1 >= layout_.depth ||
                      ahead * goal >= kMostToClaim)) {
      return false;
    }
    const uint32_t index = layout_.Ahead(expected_, ahead);
    if (!IsFree(index)) return states_[index] != kLent;
    volatile std::byte* const memory = slot(index);
    const size_t end = std::min(goal, claimed_ + kBytesPerCall);
    size_t at = claimed_;
    for (; at < end; at += kCacheLine) memory[at] = std::byte{0};
    claimed_ = at;
    if (at >= goal) ClaimFor(claiming_ + 1);
    return true;
  }

 private:
  [[gnu::noinline]] bool LookAhead() {
    const uint32_t distance = layout_.depth / 2;
    if (!IsFree(layout_.Ahead(expected_, distance))) return IsFree(expected_);
    for (uint32_t ahead = 0; ahead < distance; ++ahead)
      states_[layout_.Ahead(expected_, ahead)] = kFree;
    return true;
  }

  void ClaimFor(uint64_t sequence) {
    claiming_ = sequence;
    claimed_ = kCacheLine;
  }

  // Any other state is the number of the message in the slot.
  static constexpr uint64_t kFree = 0;
  static constexpr uint64_t kLent = ~uint64_t{0};

  bool IsFree(uint32_t index) {
    uint64_t& state = states_[index];
    if (state == kFree) return true;
    if (state == kLent ||
        credit(index).load(std::memory_order_acquire) != state) {
      return false;
    }
    state = kFree;
    return true;
  }

  std::vector<uint64_t> states_;
  size_t last_size_ = 0;
  // PrepareNext has claimed the first `claimed_` bytes of the slot for message
  // number `claiming_`.
  uint64_t claiming_ = 0;
  size_t claimed_ = 0;
};

// Describes a message that lies in its slot.
struct Arrival {
  uint32_t slot;
  uint64_t count;  // The writer claims this; compare it with the capacity.
};

class RingReader : public RingEnd {
 public:
  RingReader() = default;
  RingReader(const RingLayout& layout, std::byte* memory)
      : RingEnd(layout, memory), numbers_(layout.depth) {}

  // Returns whether the next message has been published in the slot after the
  // last one's.
  bool NextHasCome() const {
    return word(layout_.SlotOffset(expected_))
               .load(std::memory_order_acquire) == sequence_ + 1;
  }
  uint32_t next() const { return expected_; }
  Arrival Next() const { return ArrivalIn(expected_); }

  // Spends idle time on the line of the next credit. Stores take effect in
  // order, so a reply would wait behind it.
  void PrepareNext() const {
    PrefetchForWriting(memory_ + layout_.CreditOffset(expected_));
  }

  // Returns the next message, wherever it has been published.
  std::optional<Arrival> Peek() const {
    if (NextHasCome()) return Next();
    const uint64_t next = sequence_ + 1;
    const uint64_t index =
        word(layout_.DetourOffset(next)).load(std::memory_order_acquire) -
        layout_.DetourBase(next);
    if (index >= layout_.depth) return std::nullopt;
    return ArrivalIn(static_cast<uint32_t>(index));
  }

  // Asks for a sound message's first lines all at once, ahead of its reader.
  void Prefetch(const Arrival& arrival) const {
    constexpr size_t kMostBytes = 64 * kCacheLine;
    const size_t end =
        std::min(kWord + layout_.MessageSize(arrival.count), kMostBytes);
    for (size_t at = kCacheLine; at < end; at += kCacheLine) {
      __builtin_prefetch(slot(arrival.slot) + at);
    }
  }

  // Moves past the message that Peek gave.
  void Take(const Arrival& arrival) {
    expected_ = layout_.After(arrival.slot);
    numbers_[arrival.slot] = ++sequence_;
    elements_ += arrival.count;
  }

  // Returns the number of the message that was last taken from a slot.
  uint64_t NumberIn(uint32_t index) const { return numbers_[index]; }

  void Free(uint32_t index) {
    credit(index).store(numbers_[index], std::memory_order_release);
  }

 private:
  Arrival ArrivalIn(uint32_t index) const {
    return {index, word(layout_.SlotOffset(index) + RingLayout::kCount)
                       .load(std::memory_order_relaxed)};
  }

  std::vector<uint64_t> numbers_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_RING_RING_H_
