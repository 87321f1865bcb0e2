// Runs one test body on every carrier, in real processes, and in the simulator.
//
//   PCOMM_SUITE(Channels);
//   TEST_P(Channels, DeliverInOrder) {
//     Run(2, [](Rig& rig) { if (rig.rank() == 0) ... });
//   }

#ifndef PCOMM_TESTING_SUITE_RIG_H_
#define PCOMM_TESTING_SUITE_RIG_H_

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <ostream>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/config.h"
#include "absl/time/time.h"
#include "gtest/gtest.h"
#include "pcomm/pcomm.h"
#include "testing/suite/matchers.h"

namespace pcomm::suite {

// A sanitizer looks for faults in the lines that run. More seeds, more ranks
// and more kinds of puts run the same lines in other orders, so tests leave
// those to the plain build.
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

struct Setup {
  std::string name;
  bool simulated = false;
  Transport transport = Transport::kAuto;
  int hosts = 0;
  int rails = 1;
  std::vector<std::pair<std::string, std::string>> environment = {};
  // What CarrierTo says of the first and the last rank.
  std::string carrier;

  friend void PrintTo(const Setup& setup, std::ostream* out) {
    *out << setup.name;
  }
};

std::vector<Setup> AllSetups();
std::vector<Setup> RealSetups();
// Returns those of all set-ups that have one of these names.
std::vector<Setup> SetupsNamed(const std::vector<std::string>& names);

// One rank's view of a test. It leaves the job when the body returns.
class Rig {
 public:
  Rig(Job& job, const Setup& setup, std::span<std::atomic<int>> arrivals);

  Job& job() { return job_; }
  Group& world() { return job_.world(); }
  int rank() const { return rank_; }
  // In a job of two.
  Rank peer() const { return Rank(1 - rank()); }
  const Setup& setup() const { return setup_; }
  // With emulation off, UCX can put only into memory that it allocated.
  bool can_put_anywhere() const { return setup_.name != "PutsOnPosix"; }
  bool shares_memory() const { return setup_.carrier == "shm"; }

  // Both wait for all living ranks to get as far, by other means than pcomm.
  // Meet polls the job meanwhile, and MeetIdle makes no call.
  void Meet() { Await(/*polling=*/true); }
  void MeetIdle() { Await(/*polling=*/false); }

  // Without a call to pcomm.
  void Sleep(absl::Duration duration);

  // Ends the rank as SIGKILL does. Only in the simulator does it return, and
  // the body must then return too.
  void Die();

  // The rank lives on, and may still call MeetIdle.
  void DropJob();

  // How this rank has moved the bytes of tagged messages and regions.
  struct Counts {
    uint64_t staged;
    uint64_t direct;
    uint64_t put;
    uint64_t got;
    size_t unexpected;  // That it keeps now.
  };
  Counts counts() { return CountsOf(job_); }
  static Counts CountsOf(Job& job);

  absl::Status Leave(const WaitOptions& wait = {});

  // Leaves, unless the rank has left or died.
  void Finish();

 private:
  void Await(bool polling);
  void Retire();

  Job& job_;
  const Setup& setup_;
  std::span<std::atomic<int>> arrivals_;
  std::shared_ptr<internal::Runtime> runtime_;  // In the simulator only.
  int rank_;
  bool in_job_ = true;
};

struct RunOptions {
  size_t memory_budget = internal::kDefaultMemoryBudget;
  size_t unexpected_budget = internal::kDefaultUnexpectedBudget;
  bool progress_thread = false;
  // Unless this is set, no rank can read the private memory of another.
  bool allows_leases = true;
  int seeds = 20;  // In the simulator.
};

class SuiteTest : public ::testing::TestWithParam<Setup> {
 protected:
  static void Run(int ranks, const std::function<void(Rig&)>& body) {
    Run(ranks, {}, body);
  }
  static void Run(int ranks, const RunOptions& options,
                  const std::function<void(Rig&)>& body);
};

}  // namespace pcomm::suite

// NOLINTBEGIN(bugprone-macro-parentheses): `Name` is declared.
#define PCOMM_SUITE_ON(Name, setups)                            \
  using Name = ::pcomm::suite::SuiteTest;                       \
  INSTANTIATE_TEST_SUITE_P(, Name, ::testing::ValuesIn(setups), \
                           ::testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)
#define PCOMM_SUITE(Name) PCOMM_SUITE_ON(Name, ::pcomm::suite::AllSetups())
// For tests with threads, signals or forks.
#define PCOMM_REAL_SUITE(Name) \
  PCOMM_SUITE_ON(Name, ::pcomm::suite::RealSetups())

#endif  // PCOMM_TESTING_SUITE_RIG_H_
