#include "testing/test_rank.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "gtest/gtest.h"
#include "pcomm/boot/settings.h"
#include "pcomm/boot/starter.h"
#include "pcomm/mpi/test_hooks.h"
#include "pcomm/pcomm.h"
#include "testing/current_job.h"
#include "testing/self_launch.h"
#include "testing/watchdog.h"

namespace pcomm::internal {
namespace {

using Kind = JournalEntry::Kind;

[[noreturn]] void ExitFailed() {
  std::fflush(nullptr);
  _exit(1);  // Threads of the failed test may still use the statics.
}

void ExitIfFailed() {
  if (::testing::UnitTest::GetInstance()->Failed()) ExitFailed();
}

void Require(const absl::Status& status, const char* activity,
             const ::testing::TestInfo& test) {
  if (status.ok()) return;
  ADD_FAILURE_AT(test.file(), test.line()) << activity << ": " << status;
  ExitFailed();
}

// Returns this process's rank, once all have called it.
absl::StatusOr<int> MeetTheOthers(const Settings& settings) {
  PCOMM_ASSIGN_OR_RETURN(const Bootstrap all, BootstrapFromStarter(settings));
  if (all.size != kDeclaredRanks) {
    return absl::FailedPreconditionError(
        absl::StrCat("the test declares ", kDeclaredRanks,
                     " ranks, but the launcher made a job of ", all.size,
                     "; pass it {ranks} in PCOMM_CLUSTER_LAUNCHER"));
  }
  PCOMM_RETURN_IF_ERROR(all.all_gather({}, {}));
  return all.rank;
}

size_t CountHosts(const Group& world) {
  std::set<int> hosts;
  for (int rank = 0; rank < world.size(); ++rank) {
    hosts.insert(world.HostOf(Rank(rank)).value_or(0));
  }
  return hosts.size();
}

void NoteOverdue(const Journal& journal, int rank,
                 const std::vector<WaitDescription>& waits) {
  journal.Append({Kind::kOverdue, rank});
  for (const auto& [what, hint, peers] : waits) {
    journal.Append(
        {Kind::kWaits, rank, "", what, hint, absl::StrJoin(peers, " ")});
  }
}

class RankListener : public ::testing::EmptyTestEventListener {
 public:
  RankListener(std::optional<Journal> journal, int rank)
      : journal_(std::move(journal)),
        rank_(rank),
        watchdog_([journal = journal_,
                   rank](const std::vector<WaitDescription>& waits) {
          if (journal.has_value()) NoteOverdue(*journal, rank, waits);
        }) {
    between_tests_.join_timeout = absl::InfiniteDuration();
  }

  void OnTestSuiteStart(const ::testing::TestSuite& suite) override {
    ExitIfFailed();
    for (int i = 0; i < suite.total_test_count(); ++i) {
      if (suite.GetTestInfo(i)->should_run()) {
        Begin(*suite.GetTestInfo(i));
        break;
      }
    }
  }

  void OnTestStart(const ::testing::TestInfo& test) override {
    ExitIfFailed();
    Begin(test);
    absl::StatusOr<Job> job = Job::Join();
    if (!job.ok()) {
      ADD_FAILURE_AT(test.file(), test.line()) << job.status();
      ExitFailed();
    }
    current_test_job = &job_.emplace(*std::move(job));
    watchdog_.Watch(current_test_job);
    if (const auto begin = mpi_internal::test_hooks.begin) {
      Require(begin(*StateOf(*job_), *StateOf(job_->world())), "Starting MPI",
              test);
    }
    if (journal_.has_value() && rank_ == 0) SayIfHostsAreFewer();
  }

  void OnTestPartResult(const ::testing::TestPartResult& part) override {
    if (part.passed()) return;
    const std::string place =
        part.file_name() == nullptr
            ? ""
            : absl::StrCat(part.file_name(), ":", part.line_number(), "\n");
    Note(part.failed() ? Kind::kFailed : Kind::kSkipped,
         place + part.message());
  }

  void OnTestEnd(const ::testing::TestInfo& test) override {
    if (test.result()->Failed()) ExitFailed();
    current_test_job = nullptr;
    // The test may have left the job itself, or have taken it away.
    const bool is_in_job = job_->world().CarrierTo(job_->world().rank()).ok();
    if (const auto end = mpi_internal::test_hooks.end) {
      const absl::Status ended = end();
      if (is_in_job) Require(ended, "Ending MPI", test);
    }
    if (is_in_job) Require(std::move(*job_).Leave(), "Leaving the job", test);
    watchdog_.Watch(nullptr);
    job_.reset();
    Note(Kind::kEnded);
    // Keeps the ranks in step, so that a failure falls into one test for all.
    // It fails only when another rank has, which the launcher reports.
    if (journal_.has_value() && !MeetTheOthers(between_tests_).ok()) {
      ExitFailed();
    }
  }

 private:
  void Begin(const ::testing::TestInfo& test) {
    test_ = absl::StrCat(test.test_suite_name(), ".", test.name());
    Note(Kind::kStarted);
  }

  void Note(Kind kind, std::string text = "") const {
    if (journal_.has_value()) {
      journal_->Append({kind, rank_, test_, std::move(text)});
    }
  }

  void SayIfHostsAreFewer() {
    const size_t hosts = CountHosts(job_->world());
    if (std::cmp_less(hosts, kDeclaredHosts)) {
      absl::FPrintF(stderr,
                    "pcomm: the test declares %d hosts, but the launcher "
                    "used %d\n",
                    kDeclaredHosts, hosts);
    }
  }

  const std::optional<Journal> journal_;
  const int rank_;
  Watchdog watchdog_;
  Settings between_tests_ = ValidSettings({}, environ);
  std::string test_;  // The one that runs, or else the last that did.
  std::optional<Job> job_;
};

// Returns this process's rank.
absl::StatusOr<int> Follow(const Journal& journal) {
  PCOMM_ASSIGN_OR_RETURN(const std::string filter, journal.ReadFilter());
  GTEST_FLAG_SET(filter, filter);
  GTEST_FLAG_SET(repeat, 1);
  PCOMM_ASSIGN_OR_RETURN(const int rank,
                         MeetTheOthers(ValidSettings({}, environ)));
  if (std::getenv(kKeepOutputVariable) != nullptr) journal.KeepOutputOf(rank);
  unsetenv(kKeepOutputVariable);
  return rank;
}

}  // namespace

int RunTestsAsRank(std::optional<Journal> journal) {
  setenv("PCOMM_CHECK", "on", /*replace=*/0);
  auto& listeners = ::testing::UnitTest::GetInstance()->listeners();
  absl::StatusOr<int> rank = 0;
  if (journal.has_value()) {
    rank = Follow(*journal);
    delete listeners.Release(listeners.default_xml_generator());
  }
  if (!rank.ok()) {
    absl::FPrintF(stderr, "pcomm: %s\n", rank.status().message());
    return 1;
  }
  listeners.Append(new RankListener(std::move(journal), *rank));
  return RUN_ALL_TESTS();
}

}  // namespace pcomm::internal
