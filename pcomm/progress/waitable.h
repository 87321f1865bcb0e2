#ifndef PCOMM_PROGRESS_WAITABLE_H_
#define PCOMM_PROGRESS_WAITABLE_H_

#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {

// Says what it takes to be sure of hearing when a waitable turns ready.
enum class Arming {
  // It takes nothing more, for the waitable will be signalled.
  kArmed,
  // A doorbell was armed, so it takes an ArmingFence and then one more look.
  kNeedsFence,
  // No signal is promised. A thread may sleep, but has to look when it wakes.
  kMustPoll,
};

// A waitable is something that a thread can wait for. All calls need the job's
// lock.
class Waitable {
 public:
  class Observer {
   public:
    virtual void OnSignal() = 0;
    virtual void OnDestroyed() = 0;

   protected:
    ~Observer() = default;
  };

  Waitable() = default;
  Waitable(const Waitable&) = delete;
  Waitable& operator=(const Waitable&) = delete;
  virtual ~Waitable() {
    if (observer_ != nullptr) observer_->OnDestroyed();
  }

  // Returns whether the operation would end now, well or badly.
  virtual bool Ready() = 0;

  // Returns whether only the waiting thread itself could make it ready.
  virtual bool Stuck() { return false; }

  // Spends a little idle time on what follows the wait. Returns false if there
  // is nothing to do.
  virtual bool Prepare() { return false; }

  // Explains a wait that goes on and on.
  virtual WaitDescription Describe() { return {"for its peers"}; }

  // A thread calls these before and after it sleeps.
  virtual Arming Arm() { return Arming::kArmed; }
  virtual void Disarm() {}

  // Says that it may have turned ready, or is no longer armed.
  void Signal() {
    if (observer_ != nullptr) observer_->OnSignal();
  }

  Observer* observer() const { return observer_; }
  void set_observer(Observer* observer) { observer_ = observer; }

 private:
  Observer* observer_ = nullptr;
};

}  // namespace pcomm::internal

#endif  // PCOMM_PROGRESS_WAITABLE_H_
