// Ends the ranks of a pcomm_test shortly before Bazel would, so that they can
// say what they wait for.

#ifndef PCOMM_TESTING_WATCHDOG_H_
#define PCOMM_TESTING_WATCHDOG_H_

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "pcomm/pcomm.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {

// In the first process: works the deadline out from Bazel's TEST_TIMEOUT, if
// that is set, and leaves it in the environment for the ranks.
void SetTestDeadline();
bool TestDeadlineHasPassed();

// A rank's thread that sleeps until the deadline. There is none without one.
class Watchdog {
 public:
  // Soon after `report` the process exits.
  explicit Watchdog(
      std::function<void(const std::vector<WaitDescription>&)> report);

  // The job whose waits are reported, or null.
  void Watch(Job* job);

 private:
  struct Watched {
    std::mutex mutex;
    std::shared_ptr<Runtime> runtime;
  };
  std::shared_ptr<Watched> watched_ = std::make_shared<Watched>();
};

}  // namespace pcomm::internal

#endif  // PCOMM_TESTING_WATCHDOG_H_
