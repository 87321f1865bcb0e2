// A board is shared memory on which one rank posts for the others on its host.
// Unlike a ring it has many readers, and a post names those that it is for.
//
//   bells     two bytes for each reader, by which it asks to be woken
//   receipts  a line for each reader: the number of the last post it has read
//   slots     the last kDepth posts: number, stamp, header, short payload
//
// Every word has one writer. Posts are numbered from 1, and a slot is used
// again once all that its post was for have read it. A reader skips the other
// posts, which may be overwritten while it looks. This file is only logic over
// zeroed memory that it is given.

#ifndef PCOMM_RING_BOARD_H_
#define PCOMM_RING_BOARD_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "pcomm/base/fence.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

// Names consecutive readers. The board's own rank among them does not count.
struct Audience {
  bool Includes(int reader) const { return reader >= first && reader < end(); }
  int end() const { return first + count; }

  int first = 0;
  int count = 1;
};

// One side arms a bell before it sleeps, and the other then wakes it.
class Bell {
 public:
  static constexpr size_t kSize = 2;

  explicit Bell(std::byte* memory) : asked_(memory[0]), answered_(memory[1]) {}

  void Arm() const {
    asked_.store(~answered_.load(std::memory_order_relaxed),
                 std::memory_order_relaxed);
  }

  // Returns whether the bell was armed, which it then is no more.
  bool Answer() const {
    const std::byte asked = asked_.load(std::memory_order_relaxed);
    if (asked == answered_.load(std::memory_order_relaxed)) return false;
    answered_.store(asked, std::memory_order_relaxed);
    return true;
  }

 private:
  std::atomic_ref<std::byte> asked_;
  std::atomic_ref<std::byte> answered_;
};

// Holds what the writer and its readers know.
class BoardEnd {
 public:
  static constexpr uint64_t kDepth = 32;
  static constexpr int kMostReaders = (1 << 16) - 1;

  // With a slot's two words, the header fills one cache line.
  static constexpr size_t kHeaderOffset = 2 * kWord;
  static constexpr size_t kHeaderSize = kCacheLine - kHeaderOffset;
  static constexpr size_t kLongestPayload = 3 * kCacheLine;

  // A post has this length if its payload says where the bytes are.
  static constexpr size_t kElsewhere = 255;

  static constexpr size_t SizeFor(int readers) {
    return SlotsOffset(readers) + kDepth * kSlotSize;
  }

  BoardEnd() = default;
  BoardEnd(std::byte* memory, int readers)
      : bells_(memory),
        receipts_(memory + ReceiptsOffset(readers)),
        slots_(memory + SlotsOffset(readers)) {}

  bool empty() const { return bells_ == nullptr; }

  // The first wakes a reader for a post, and the second the writer for a
  // receipt.
  Bell post_bell(int reader) const {
    return Bell(bells_ + reader * Bell::kSize);
  }
  Bell receipt_bell(int reader) const {
    return Bell(receipts_ + reader * kCacheLine + kWord);
  }

 protected:
  // A stamp says whom a post is for. It repeats the post's lowest bits, by
  // which a reader knows that it has not been overwritten.
  struct Stamp {
    uint16_t first;
    uint16_t count;
    uint32_t number_and_length;
  };
  static constexpr uint32_t kLengths = 256;
  static constexpr size_t kSlotSize = kCacheLine + kLongestPayload;

  std::byte* slot(uint64_t number) const {
    return slots_ + number % kDepth * kSlotSize;
  }
  std::atomic_ref<uint64_t> receipt(int reader) const {
    return SharedWord(receipts_ + reader * kCacheLine);
  }

 private:
  static constexpr size_t ReceiptsOffset(int readers) {
    return RoundUp(readers * Bell::kSize, kCacheLine);
  }
  static constexpr size_t SlotsOffset(int readers) {
    return RoundUp(ReceiptsOffset(readers) + readers * kCacheLine, kSlotSize);
  }

  std::byte* bells_ = nullptr;
  std::byte* receipts_ = nullptr;
  std::byte* slots_ = nullptr;
};

class BoardWriter : public BoardEnd {
 public:
  BoardWriter() = default;
  BoardWriter(std::byte* memory, int readers, int own)
      : BoardEnd(memory, readers), own_(own) {}

  uint64_t posted() const { return posted_; }
  // Returns how many posts may be unread, with no look at the receipts.
  uint64_t unread() const { return posted_ - read_; }

  // The next post is written here, once all but the last kDepth - 1 are read.
  std::byte* next_slot() const { return slot(posted_ + 1); }

  // Returns a reader that has yet to read one of its posts, the last `spared`
  // aside.
  std::optional<int> FindLaggard(uint64_t spared) {
    if (unread() <= spared) return std::nullopt;
    // While the receipts are at hand, it takes note of all that they show.
    for (; read_ < posted_; ++read_) {
      Audience& left = unread_[(read_ + 1) % kDepth];
      for (; left.count > 0; ++left.first, --left.count) {
        if (left.first != own_ &&
            receipt(left.first).load(std::memory_order_acquire) <= read_) {
          return unread() > spared ? std::optional(left.first) : std::nullopt;
        }
      }
    }
    return std::nullopt;
  }

  // Saves the look at the receipts, if the caller knows by other means that all
  // posts up to this number are read.
  void AssumeRead(uint64_t number) { read_ = std::max(read_, number); }

  void Post(Audience audience, size_t length) {
    std::byte* const memory = slot(++posted_);
    const Stamp stamp = {static_cast<uint16_t>(audience.first),
                         static_cast<uint16_t>(audience.count),
                         static_cast<uint32_t>(posted_ * kLengths + length)};
    SharedWord(memory + kWord)
        .store(std::bit_cast<uint64_t>(stamp), std::memory_order_relaxed);
    SharedWord(memory).store(posted_, std::memory_order_release);
    unread_[posted_ % kDepth] = audience;
    if (unread() < kDepth) PrefetchForWriting(next_slot());
  }

 private:
  int own_ = 0;
  uint64_t posted_ = 0;
  uint64_t read_ = 0;  // All posts up to this one are read.
  std::array<Audience, kDepth> unread_ = {};
};

class BoardReader : public BoardEnd {
 public:
  struct Found {
    const std::byte* slot;
    size_t length;  // The writer claims this.
  };

  BoardReader() = default;
  BoardReader(std::byte* memory, int readers, int own)
      : BoardEnd(memory, readers), own_(own) {}

  uint64_t next() const { return next_; }

  // Returns the next post for this reader, and the same one until Release.
  std::optional<Found> Peek() {
    for (;; ++next_) {
      std::byte* const memory = slot(next_);
      const uint64_t number =
          SharedWord(memory).load(std::memory_order_acquire);
      if (number < next_) return std::nullopt;
      if (number > next_) {
        // No post for this reader can have been overwritten.
        next_ = std::max(next_, number - std::min(number, kDepth));
        continue;
      }
      const auto stamp = std::bit_cast<Stamp>(
          SharedWord(memory + kWord).load(std::memory_order_relaxed));
      const uint32_t length =
          stamp.number_and_length - static_cast<uint32_t>(number * kLengths);
      if (length < kLengths &&
          Audience{stamp.first, stamp.count}.Includes(own_)) {
        return Found{memory, length};
      }
    }
  }

  void Release() {
    receipt(own_).store(next_++, std::memory_order_release);
    __builtin_prefetch(slot(next_));
  }

 private:
  int own_ = 0;
  uint64_t next_ = 1;
};

}  // namespace pcomm::internal

#endif  // PCOMM_RING_BOARD_H_
