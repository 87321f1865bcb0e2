// What goes wrong in a simulation, and when.

#ifndef PCOMM_TESTING_SIM_FAULTS_H_
#define PCOMM_TESTING_SIM_FAULTS_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "pcomm/base/platform.h"
#include "testing/sim/scheduler.h"

namespace pcomm::internal {

class Faults {
 public:
  // `hosts` has each rank's, counted from 0. Faults come before `within`.
  Faults(std::shared_ptr<Scheduler> scheduler, std::vector<int> hosts,
         Nanos within, Nanos host_timeout);

  // `kill` returns false if the rank has ended already.
  void PlanKills(int count, const std::function<bool(int rank)>& kill);
  // `notice` is called whenever a partition has lasted the host timeout.
  void PlanPartitions(int count, const std::function<void()>& notice);
  void PlanShortages(int count);

  // How long a link is silent before its ends give each other up.
  Nanos host_timeout() const { return host_timeout_; }

  // Since when nothing passes between two ranks, or kForever.
  Nanos PartedSince(int rank, int other) const;

  // Call for each request for memory, to `action`.
  absl::Status CheckMemory(int rank, const char* action);

  const std::vector<int>& killed() const { return killed_; }
  const std::vector<int>& short_of_memory() const { return short_of_memory_; }
  std::vector<int> PartedFrom(int rank) const;

  // What has happened so far, for an error message.
  const std::vector<std::string>& history() const { return history_; }

 private:
  struct Partition {
    Nanos since;
    std::vector<bool> sides;  // By host.
  };

  void AtSomeMoment(std::function<void()> fault);
  void Record(const std::string& event);

  std::shared_ptr<Scheduler> scheduler_;
  std::vector<int> hosts_;
  Nanos within_;
  Nanos host_timeout_;
  std::vector<Partition> partitions_;  // Oldest first.
  std::vector<int> refusals_due_;      // By rank.
  std::vector<int> killed_;
  std::vector<int> short_of_memory_;
  std::vector<std::string> history_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_TESTING_SIM_FAULTS_H_
