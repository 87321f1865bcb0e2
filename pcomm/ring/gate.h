// Lets one thread use a ring's end with no lock and no atomic update, while any
// other thread can still take it away.
//
// A gate is open to at most one thread, its owner.
//
//   the owner passes            another thread closes the gate
//   ----------------            ------------------------------
//   record.inside = gate        gate.owner = null
//   LightFence                  HeavyFence
//   read gate.owner             wait until record.inside is not the gate
//
// So either the owner sees the gate closed, or the closer sees the owner
// inside. While a gate is closed, the job's lock guards what is behind it;
// Offer, Seize and Close need that lock.

#ifndef PCOMM_RING_GATE_H_
#define PCOMM_RING_GATE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include "pcomm/base/fence.h"

namespace pcomm::internal {

class Gate;

// Holds what gates know of one thread. It outlives the thread while a gate is
// open to it.
struct ThreadRecord {
  static constexpr int kListSize = 64;

  // The thread stores here the gate that it is passing.
  std::atomic<const Gate*> inside = nullptr;
  // This lists the gates that were last opened to the thread with
  // Listing::kListed. When it is full, a new gate replaces the oldest, and the
  // two share a mark from then on.
  std::array<std::atomic<Gate*>, kListSize> list = {};
  // Only the record's own thread uses these two.
  uint64_t marked = 0;  // It has a bit for each entry of the list.
  int next_entry = 0;
};

// Until a gate opens to the thread, and again in a forked child, this points to
// a shared record that no gate opens to.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadRecord*
    this_thread_record;

// Exchanges this thread's record with `other`. Null stands for a thread to
// which no gate has been offered yet. The simulator calls this as it switches
// between its threads, none of which then holds a pass.
void SwapThreadRecord(std::shared_ptr<ThreadRecord>& other);

// Counts the forks between this process and the first that called WatchForks.
extern constinit std::atomic<uint64_t> fork_depth;
inline uint64_t ForkDepth() {
  return fork_depth.load(std::memory_order_relaxed);
}
// Has later forks counted, and all gates closed to the child. Returns the
// ForkDepth.
uint64_t WatchForks();

class Gate {
 public:
  // A pass is true, for as long as it lives, if the gate is open to this
  // thread. A thread holds one pass at a time, and neither blocks nor locks
  // meanwhile.
  class Pass {
   public:
    explicit Pass(const Gate& gate) : record_(*this_thread_record) {
      record_.inside.store(&gate, std::memory_order_release);
      LightFence();
      open_ = gate.owner_.load(std::memory_order_relaxed) == &record_;
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass() { record_.inside.store(nullptr, std::memory_order_release); }

    explicit operator bool() const { return open_; }

    // Asks VisitMarked to visit a listed gate.
    void Mark(const Gate& gate) { record_.marked |= gate.mark_; }

   private:
    ThreadRecord& record_;
    bool open_;
  };

  enum class Listing { kUnlisted, kListed };

  constexpr Gate() = default;

  bool open_to_this_thread() const {
    return owner_.load(std::memory_order_relaxed) == this_thread_record;
  }

  // Opens a closed gate to this thread, unless threads have been taking turns.
  void Offer(Listing listing);

  // Closes the gate if it is open to another thread.
  void Seize() {
    if (owner_keepalive_ != nullptr && !open_to_this_thread()) Close();
  }

  // Closes the gate. Call this before destroying a gate that may be open.
  void Close();

  static bool HasMarked() { return this_thread_record->marked != 0; }

  // Calls `visit(Gate&)` behind each marked gate that is still open to this
  // thread, and unmarks those for which it returns false. Since gates can share
  // a mark, any listed gate may be visited, also one that was never marked.
  template <typename Visit>
  static void VisitMarked(Visit visit) {
    ThreadRecord& record = *this_thread_record;
    for (uint64_t left = record.marked; left != 0; left &= left - 1) {
      const int entry = __builtin_ctzll(left);
      // The gate may be gone by now, so it is the list that is checked again.
      Gate* const gate = record.list[entry].load(std::memory_order_relaxed);
      record.inside.store(gate, std::memory_order_release);
      LightFence();
      if (gate == nullptr ||
          record.list[entry].load(std::memory_order_relaxed) != gate ||
          !visit(*gate)) {
        record.marked &= ~(uint64_t{1} << entry);
      }
      record.inside.store(nullptr, std::memory_order_release);
    }
  }

 private:
  std::atomic<ThreadRecord*> owner_ = nullptr;
  uint64_t mark_ = 0;
  std::shared_ptr<ThreadRecord> owner_keepalive_;
  // After a thread was put out, the next needs a run of offers to get in.
  const ThreadRecord* candidate_ = nullptr;
  int offers_needed_ = 0;
  int offers_ = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_RING_GATE_H_
