// A port is a ring's end behind a gate, and is all that the public handles
// inline. Each Try function succeeds only if the gate is open to the calling
// thread and nothing needs the engine; otherwise the handle makes a cold,
// out-of-line call.

#ifndef PCOMM_RING_PORT_H_
#define PCOMM_RING_PORT_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "absl/base/config.h"
#include "absl/base/optimization.h"
#include "pcomm/ring/gate.h"
#include "pcomm/ring/ring.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace pcomm::internal {

// Every so many messages, a call leaves the inline path although it need not
// wait, so that the rank's other work advances.
inline constexpr uint64_t kHitsPerTick = 64;

// Says how an attempt to publish or free a slot went.
enum class Handover {
  kDone,
  // It is done, but the other end asks to be told. The slot still counts as
  // out, which keeps the port alive until then.
  kRingDoorbell,
  // Nothing was done, and the caller has to take the lock.
  kGateClosed,
};

// Says whether the library was built with AddressSanitizer. An installed one
// was not, and would never lift the poison that a caller's inline code has
// laid.
extern const bool kLibraryPoisons;

// Under AddressSanitizer, makes the use of a span that outlives its handle a
// report. Use it only for mapped rings, because carriers access the others'
// slots while users do not.
inline void SetPoisoned([[maybe_unused]] const RingEnd& end,
                        [[maybe_unused]] uint32_t slot,
                        [[maybe_unused]] bool poisoned) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  if (!kLibraryPoisons) return;
  const RingLayout& layout = end.layout();
  (poisoned ? __asan_poison_memory_region : __asan_unpoison_memory_region)(
      end.slot(slot) + layout.payload, layout.stride - layout.payload);
#endif
}

// The cast is sound because a header is plain data, its place is aligned for
// it, and both ends were checked to use the same type.
template <typename Header>
Header& HeaderIn(std::byte* slot) {
  return *reinterpret_cast<Header*>(slot +
                                    RingLayout::HeaderOffset(alignof(Header)));
}

class WriterPort : public Gate {
 public:
  const RingWriter& writer() const { return writer_; }
  bool IsTickDue() const {
    const Pass pass(*this);
    return pass && tick_is_due();
  }

  bool TryLend(uint32_t& slot) {
    const Pass pass(*this);
    if (ABSL_PREDICT_FALSE(!pass || tick_is_due() || !writer_.NextIsFree())) {
      return false;
    }
    Lend(slot = writer_.next());
    return true;
  }

  // Sets `sequence` to the message's number, unless the gate is closed.
  Handover TryPublish(uint32_t slot, size_t count, uint64_t& sequence) {
    Pass pass(*this);
    if (ABSL_PREDICT_FALSE(!pass)) return Handover::kGateClosed;
    Publish(slot, count);
    sequence = writer_.sequence();
    pass.Mark(*this);
    LightFence();
    if (ABSL_PREDICT_FALSE(writer_.reader_doorbell().load(
                               std::memory_order_relaxed) != kSilent)) {
      return Handover::kRingDoorbell;
    }
    --loans_;
    return Handover::kDone;
  }

  // Gives idle time to the ports on which this thread has sent lately, and to
  // any that share a mark with those. Returns whether there were any.
  static bool PrepareRecentlyUsed() {
    if (!HasMarked()) return false;
    // Only writer ports are listed.
    VisitMarked([](Gate& gate) {
      return static_cast<WriterPort&>(gate).writer_.PrepareNext();
    });
    return true;
  }

 protected:
  // These need a pass, or the lock and a seized gate.
  bool tick_is_due() const {
    return writer_.sequence() % kHitsPerTick == kHitsPerTick - 1;
  }
  void Lend(uint32_t slot) {
    writer_.Lend(slot);
    ++loans_;
    if (mapped_) SetPoisoned(writer_, slot, false);
  }
  Publication Publish(uint32_t slot, size_t count) {
    if (mapped_) SetPoisoned(writer_, slot, true);
    return writer_.Publish(slot, count);
  }

  RingWriter writer_;
  uint32_t loans_ = 0;
  bool mapped_ = false;  // The reader reads this very memory.
};

class ReaderPort;

// Names a message that was taken, and whose slot is yet to be freed.
//
// The narrow field lies between the wide ones, and copies go field by field, so
// that compilers do not move two fields at once. Such a load cannot be served
// from the store buffer, and waits for every earlier store that missed the
// cache.
struct Delivery {
  Delivery() = default;
  Delivery(ReaderPort* from, uint32_t index, size_t elements)
      : port(from), slot(index), count(elements) {}
  Delivery(const Delivery& other)
      : Delivery(other.port, other.slot, other.count) {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it owns nothing.
  Delivery& operator=(const Delivery& other) {
    std::tie(port, slot, count) = std::tie(other.port, other.slot, other.count);
    return *this;
  }
  ~Delivery() = default;

  ReaderPort* port = nullptr;
  uint32_t slot = 0;
  size_t count = 0;
};

class ReaderPort : public Gate {
 public:
  const RingReader& reader() const { return reader_; }
  bool IsTickDue() const {
    const Pass pass(*this);
    return pass && tick_is_due();
  }

  bool TryTake(Delivery& delivery) {
    const Pass pass(*this);
    if (ABSL_PREDICT_FALSE(!pass || tick_is_due() || !reader_.NextHasCome())) {
      return false;
    }
    const Arrival arrival = reader_.Next();
    if (ABSL_PREDICT_FALSE(!IsSound(arrival))) return false;
    delivery = Take(arrival);
    return true;
  }

  Handover TryFree(uint32_t slot) {
    const Pass pass(*this);
    if (ABSL_PREDICT_FALSE(!pass)) return Handover::kGateClosed;
    Free(slot);
    LightFence();
    if (ABSL_PREDICT_FALSE(reader_.writer_doorbell().load(
                               std::memory_order_relaxed) != kSilent)) {
      return Handover::kRingDoorbell;
    }
    --held_;
    return Handover::kDone;
  }

 protected:
  bool IsSound(const Arrival& arrival) const {
    return arrival.count <= reader_.layout().capacity;
  }

  // These need a pass, or the lock and a seized gate.
  bool tick_is_due() const {
    return reader_.sequence() % kHitsPerTick == kHitsPerTick - 1;
  }
  Delivery Take(const Arrival& arrival) {
    ++held_;
    if (mapped_) SetPoisoned(reader_, arrival.slot, false);
    reader_.Take(arrival);
    return {this, arrival.slot, arrival.count};
  }
  void Free(uint32_t slot) {
    if (mapped_) SetPoisoned(reader_, slot, true);
    reader_.Free(slot);
  }

  RingReader reader_;
  uint32_t held_ = 0;
  bool mapped_ = false;  // The writer writes this very memory.
};

}  // namespace pcomm::internal

#endif  // PCOMM_RING_PORT_H_
