#ifndef PCOMM_PROGRESS_READY_LIST_H_
#define PCOMM_PROGRESS_READY_LIST_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>

#include "pcomm/progress/arming_fence.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {

// A ready list finds the ready ones among many waitables, in turn. Only those
// that were ready lately are polled. The rest are armed, and cost nothing until
// they signal.
class ReadyList : public Waitable {
 public:
  explicit ReadyList(ArmingFence& fence) : fence_(fence) {}
  ~ReadyList() override;

  // `waitable` must have no observer. It leaves the list when it is destroyed.
  void Add(Waitable& waitable, size_t key);
  // Returns false if it is not in this list.
  bool Remove(Waitable& waitable);
  void Clear();

  bool empty() const { return polled_.empty() && armed_.empty(); }

  // Returns the key of a ready member, which then goes to the end of the line.
  std::optional<size_t> TakeTurn();

  bool Ready() override { return FindReady(); }
  bool Stuck() override;
  WaitDescription Describe() override;
  Arming Arm() override;

 private:
  class Member;
  using Members = std::list<Member>;

  class Member final : public Observer {
   public:
    Member(ReadyList& owner, Waitable& member, size_t member_key)
        : list(owner), waitable(&member), key(member_key) {}
    void OnSignal() override;
    void OnDestroyed() override;

    ReadyList& list;
    Waitable* waitable;
    size_t key;
    Members::iterator place;
    bool armed = false;
    bool was_ready = true;  // This counts from the last sweep.
  };

  // Turns the line until a ready member is first.
  bool FindReady();
  // Arms the members that are idle, or all.
  void Sweep(bool all);

  // Polls the armed members once, if the fence's round concerns them.
  void LookAgain();

  ArmingFence& fence_;
  Members polled_;
  Members armed_;
  Members spare_;  // It keeps the node of the member that has left last.
  uint64_t round_looked_ = 0;
  uint64_t last_round_to_look_ = 0;
  size_t misses_ = 0;  // This counts from the last sweep.
};

}  // namespace pcomm::internal

#endif  // PCOMM_PROGRESS_READY_LIST_H_
