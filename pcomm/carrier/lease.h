// A lease lets a rank on the same host copy bytes out of this process's own
// memory, with no help from it. The owner may end the lease at any time, and
// does not wait for the reader. One shared word settles which came first:
//
//           the reader begins          the reader has it all
//   unread ------------------> reading ---------------------> read
//      |                          |                             |
//      +------------------ the owner ends the lease ------------+--> free
//
// The reader trusts its copy only if it gets to `read`.

#ifndef PCOMM_CARRIER_LEASE_H_
#define PCOMM_CARRIER_LEASE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>

#include "pcomm/ring/layout.h"

namespace pcomm::internal {

struct Lease {
  bool valid() const { return ticket != 0; }

  uint64_t address = 0;
  uint64_t ticket = 0;
  static auto Fields(auto& s) { return std::tie(s.address, s.ticket); }
};

enum class LeaseState : uint8_t { kFree, kUnread, kReading, kRead };

// Asks for some bytes of a lease. One system call serves many of these.
struct LeaseRead {
  static constexpr size_t kMostAtOnce = 16;

  Lease lease;
  size_t offset = 0;
  std::span<std::byte> into;
  bool is_last = true;  // No more will be read.
  // The table sets these two.
  bool is_first = false;
  bool is_good = false;
};

// Holds the words of one owner's leases, in zeroed memory that it is given.
class LeaseTable {
 public:
  static constexpr size_t kWords = 1000;
  static constexpr size_t kSize = kWords * kWord;

  explicit LeaseTable(std::byte* memory) : memory_(memory) {}

  // The owner calls these two. Tickets count from 1, and Open fails if the
  // ticket's word is still in use.
  bool Open(uint64_t ticket) const {
    const std::atomic_ref<uint64_t> word = WordOf(ticket);
    if (word.load(std::memory_order_relaxed) != 0) return false;
    word.store(ValueOf(ticket, LeaseState::kUnread), std::memory_order_release);
    return true;
  }
  LeaseState End(uint64_t ticket) const {
    return static_cast<LeaseState>(WordOf(ticket).exchange(0) % kStates);
  }

  // The reader calls this with a function that copies the bytes of those reads
  // that are good so far, and returns whether it could.
  template <typename Copy>
  void Read(std::span<LeaseRead> reads, Copy copy) const {
    using enum LeaseState;
    for (LeaseRead& read : reads) {
      read.is_first = Move(read.lease.ticket, kUnread, kReading);
      read.is_good =
          read.is_first || Move(read.lease.ticket, kReading, kReading);
    }
    const bool is_copied = copy();
    for (LeaseRead& read : reads) {
      if (!is_copied && read.is_first)
        Move(read.lease.ticket, kReading, kUnread);
      read.is_good =
          read.is_good && is_copied &&
          Move(read.lease.ticket, kReading, read.is_last ? kRead : kReading);
    }
  }

 private:
  static constexpr uint64_t kStates = 4;

  static uint64_t ValueOf(uint64_t ticket, LeaseState state) {
    return ticket * kStates + static_cast<uint64_t>(state);
  }
  std::atomic_ref<uint64_t> WordOf(uint64_t ticket) const {
    return SharedWord(memory_ + ticket % kWords * kWord);
  }
  bool Move(uint64_t ticket, LeaseState from, LeaseState to) const {
    uint64_t expected = ValueOf(ticket, from);
    return WordOf(ticket).compare_exchange_strong(expected,
                                                  ValueOf(ticket, to));
  }

  std::byte* memory_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CARRIER_LEASE_H_
