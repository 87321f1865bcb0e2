#include "testing/test_rank.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "pcomm/boot/launcher/client.h"
#include "pcomm/boot/launcher/protocol.h"
#include "pcomm/pcomm.h"
#include "testing/current_job.h"
#include "testing/journal.h"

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

class RankListener : public ::testing::EmptyTestEventListener {
 public:
  explicit RankListener(std::optional<Journal> journal)
      : journal_(std::move(journal)) {
    if (const char* rank = std::getenv(launcher::kRankVariable)) {
      std::ignore = absl::SimpleAtoi(rank, &rank_);
    }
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
    if (const absl::Status left = std::move(*job_).Leave(); !left.ok()) {
      ADD_FAILURE_AT(test.file(), test.line()) << "Leaving the job: " << left;
      ExitFailed();
    }
    job_.reset();
    Note(Kind::kEnded);
    if (journal_.has_value()) AwaitTheOthers();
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

  // Keeps the ranks in step, so that a failure falls into one test for all. It
  // fails only when another rank has, which the launcher reports.
  static void AwaitTheOthers() {
    const auto join = BootstrapFromLauncher(absl::InfiniteDuration());
    if (!join.ok() || !join->has_value() || !(*join)->all_gather({}, {}).ok()) {
      ExitFailed();
    }
  }

  const std::optional<Journal> journal_;
  int rank_ = 0;
  std::string test_;  // The one that runs, or else the last that did.
  std::optional<Job> job_;
};

}  // namespace

int RunTestsAsRank() {
  auto& listeners = ::testing::UnitTest::GetInstance()->listeners();
  std::optional<Journal> journal = Journal::Inherit();
  if (journal.has_value()) {
    GTEST_FLAG_SET(filter, journal->Read().at(0).text);
    GTEST_FLAG_SET(repeat, 1);
    delete listeners.Release(listeners.default_xml_generator());
  }
  listeners.Append(new RankListener(std::move(journal)));
  return RUN_ALL_TESTS();
}

}  // namespace pcomm::internal
