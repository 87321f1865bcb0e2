#ifndef PCOMM_PROGRESS_WAITABLE_H_
#define PCOMM_PROGRESS_WAITABLE_H_

#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {

// What it takes to be sure of hearing when a waitable turns ready.
enum class Arming {
  kArmed,       // Nothing more: it will be signalled.
  kNeedsFence,  // A heavy fence and then one more look, as a doorbell was
                // armed.
  kMustPoll,  // No signal is promised. Sleeping is safe, but not forgetting it.
};

// Something that a thread can wait for. Used under the job's lock.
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

  // Whether the operation would end now, well or badly.
  virtual bool Ready() = 0;

  // Whether only the waiting thread itself could make it ready.
  virtual bool Stuck() { return false; }

  // Spends a little idle time on what follows the wait. False if it has
  // nothing.
  virtual bool Prepare() { return false; }

  // For a wait that goes on and on.
  virtual WaitDescription Describe() { return {"for its peers"}; }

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
