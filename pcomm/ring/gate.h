// Lets one thread use a ring's end with no lock and no atomic update, while any
// other thread can still take it away.
//
// A gate is open to at most one thread. That thread announces itself with a
// plain store, and then checks that the gate is still open to it. A thread that
// closes the gate clears its owner, issues a HeavyFence, and waits until the
// owner is outside. So either the owner sees the gate closed, or the closer
// sees the owner inside. While a gate is closed, the job's lock guards what is
// behind it; Offer, Seize and Close need that lock.

#ifndef PCOMM_RING_GATE_H_
#define PCOMM_RING_GATE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include "pcomm/base/fence.h"

namespace pcomm::internal {

class Gate;

// A thread, as gates know it. It outlives the thread while a gate is open to
// it.
struct Seat {
  static constexpr int kListSize = 64;

  std::atomic<const Gate*> inside = nullptr;
  // The gates that were last opened to this thread with Listing::kListed.
  std::array<std::atomic<Gate*>, kListSize> list = {};
  // Only the seat's own thread uses these two.
  uint64_t marked = 0;  // A bit for each place in the list.
  int next_place = 0;
};

// Until a gate opens to the thread, and again in a forked child, this is a
// shared seat that no gate opens to.
extern constinit thread_local Seat* this_seat;

// How many forks lie between this process and the first that called WatchForks.
extern constinit std::atomic<uint64_t> fork_depth;
inline uint64_t ForkDepth() {
  return fork_depth.load(std::memory_order_relaxed);
}
// Returns the ForkDepth.
uint64_t WatchForks();

class Gate {
 public:
  // True, for as long as it lives, if the gate is open to this thread. A thread
  // holds one pass at a time, and neither blocks nor locks meanwhile.
  class Pass {
   public:
    explicit Pass(const Gate& gate) : seat_(*this_seat) {
      seat_.inside.store(&gate, std::memory_order_release);
      LightFence();
      open_ = gate.owner_.load(std::memory_order_relaxed) == &seat_;
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass() { seat_.inside.store(nullptr, std::memory_order_release); }

    explicit operator bool() const { return open_; }

    // Has VisitMarked come to a listed gate.
    void Mark(const Gate& gate) { seat_.marked |= gate.mark_; }

   private:
    Seat& seat_;
    bool open_;
  };

  enum class Listing { kUnlisted, kListed };

  constexpr Gate() = default;

  bool open_to_this_thread() const {
    return owner_.load(std::memory_order_relaxed) == this_seat;
  }

  // Opens a closed gate to this thread, unless threads have been taking turns.
  void Offer(Listing listing);

  // Closes the gate if it is open to another thread.
  void Seize() {
    if (owner_keepalive_ != nullptr && !open_to_this_thread()) Close();
  }

  // Must precede the destruction of a gate that may be open.
  void Close();

  static bool HasMarked() { return this_seat->marked != 0; }

  // Calls `visit(Gate&)` behind each marked gate that is still open to this
  // thread, and unmarks those for which it returns false.
  template <typename Visit>
  static void VisitMarked(Visit visit) {
    Seat& seat = *this_seat;
    for (uint64_t left = seat.marked; left != 0; left &= left - 1) {
      const int place = __builtin_ctzll(left);
      // The gate may be gone by now, so it is the list that is checked again.
      Gate* const gate = seat.list[place].load(std::memory_order_relaxed);
      seat.inside.store(gate, std::memory_order_release);
      LightFence();
      if (gate == nullptr ||
          seat.list[place].load(std::memory_order_relaxed) != gate ||
          !visit(*gate)) {
        seat.marked &= ~(uint64_t{1} << place);
      }
      seat.inside.store(nullptr, std::memory_order_release);
    }
  }

 private:
  std::atomic<Seat*> owner_ = nullptr;
  uint64_t mark_ = 0;
  std::shared_ptr<Seat> owner_keepalive_;
  // After a thread was put out, the next needs a run of offers to get in.
  const Seat* candidate_ = nullptr;
  int offers_needed_ = 0;
  int offers_ = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_RING_GATE_H_
