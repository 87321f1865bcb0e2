// The main function of a pcomm_test. Started bare, it picks the tests as
// GoogleTest would, runs them in ranks, and merges their results. A failure
// ends the ranks, so new ones are started for the tests that remain.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/local_socket.h"
#include "pcomm/base/status_macros.h"
#include "testing/cluster.h"
#include "testing/journal.h"
#include "testing/junit.h"
#include "testing/self_launch.h"
#include "testing/test_rank.h"
#include "testing/verdict.h"
#include "testing/watchdog.h"
#include "tools/launch/is_rank.h"

namespace pcomm::internal {
namespace {

using Result = Verdict::Result;

// The tests that pass the filter and belong to this shard. GoogleTest works
// that out only within RUN_ALL_TESTS, so it is asked for a list that nobody
// sees.
std::set<std::string> SelectedTests() {
  std::fflush(stdout);
  const Descriptor out(dup(STDOUT_FILENO));
  const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  dup2(nowhere.get(), STDOUT_FILENO);
  GTEST_FLAG_SET(output, "");
  GTEST_FLAG_SET(list_tests, true);
  std::ignore = RUN_ALL_TESTS();
  std::fflush(stdout);
  dup2(out.get(), STDOUT_FILENO);

  std::set<std::string> tests;
  const ::testing::UnitTest& all = *::testing::UnitTest::GetInstance();
  for (int s = 0; s < all.total_test_suite_count(); ++s) {
    const ::testing::TestSuite& suite = *all.GetTestSuite(s);
    for (int t = 0; t < suite.total_test_count(); ++t) {
      if (const auto& test = *suite.GetTestInfo(t); test.should_run()) {
        tests.insert(absl::StrCat(suite.name(), ".", test.name()));
      }
    }
  }
  return tests;
}

// Does with the output that the ranks have kept what pcomm's launcher does with
// it as it comes.
void ForwardOutput(const Journal& journal, const std::string& log_folder) {
  for (int rank = 0; rank < kDeclaredRanks; ++rank) {
    const std::string output = journal.ReadOutputOf(rank);
    if (output.empty()) continue;
    for (const std::string_view line :
         absl::StrSplit(absl::StripSuffix(output, "\n"), '\n')) {
      absl::PrintF("[%d] %s\n", rank, line);
    }
    if (log_folder.empty()) continue;
    std::ofstream(absl::StrCat(log_folder, "/rank", rank, ".log"),
                  std::ios::app)
        << output;
  }
}

class Session {
 public:
  explicit Session(std::vector<std::string> arguments)
      : arguments_(std::move(arguments)) {}

  // Runs each of `tests` once. Returns whether it makes sense to go on.
  bool Run(std::set<std::string> tests) {
    bool go_on = true;
    while (go_on && !tests.empty()) {
      const absl::StatusOr<bool> result = Launch(tests);
      if (!result.ok()) {
        verdicts_.push_back({kOutsideAnyTest,
                             Result::kFailed,
                             {std::string(result.status().message())}});
      }
      go_on = result.value_or(false);
    }
    for (const std::string& test : tests) {
      verdicts_.push_back({test, Result::kSkipped, {"it was not run"}});
    }
    return go_on;
  }

  const std::vector<Verdict>& verdicts() const { return verdicts_; }
  auto Count(Result result) const {
    return std::ranges::count(verdicts_, result, &Verdict::result);
  }

 private:
  // Removes the tests that have a verdict, and returns as Run does.
  absl::StatusOr<bool> Launch(std::set<std::string>& tests) {
    PCOMM_ASSIGN_OR_RETURN(
        const Journal journal,
        Journal::Create(::testing::TempDir(), absl::StrJoin(tests, ":")));
    const absl::Cleanup tidy = [&] { journal.Delete(); };
    const char* outputs = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR");
    launch::Options options = {.environment = {journal.variable()},
                               .label_output = true,
                               .log_folder = outputs == nullptr ? "" : outputs};
    if (!ClusterLauncher().empty()) {
      options.environment.emplace_back(kKeepOutputVariable, "1");
    }
    PCOMM_ASSIGN_OR_RETURN(const launch::Outcome outcome,
                           LaunchSelf(options, arguments_));
    ForwardOutput(journal, options.log_folder);
    const size_t before = tests.size();
    for (Verdict& verdict : Judge(journal.Read(kDeclaredRanks), outcome)) {
      tests.erase(verdict.test);
      verdicts_.push_back(std::move(verdict));
    }
    if (tests.size() == before && Count(Result::kFailed) == 0) {
      return absl::InternalError("the ranks exited without running a test");
    }
    return tests.size() < before && outcome.interrupt == 0 &&
           !TestDeadlineHasPassed() &&
           !(GTEST_FLAG_GET(fail_fast) && Count(Result::kFailed) > 0);
  }

  const std::vector<std::string> arguments_;
  std::vector<Verdict> verdicts_;
};

void PrintSummary(const Session& session) {
  for (const Verdict& verdict : session.verdicts()) {
    if (verdict.result != Result::kFailed) continue;
    absl::PrintF("\n[  FAILED  ] %s\n%s\n", verdict.test,
                 absl::StrJoin(verdict.messages, "\n"));
  }
  absl::PrintF(
      "\npcomm_test with ranks = %d, hosts = %d: %d passed, %d failed, %d "
      "skipped\n",
      kDeclaredRanks, kDeclaredHosts, session.Count(Result::kPassed),
      session.Count(Result::kFailed), session.Count(Result::kSkipped));
}

absl::Status WriteXml(std::string_view output, const Session& session) {
  if (output.empty()) return absl::OkStatus();
  if (!absl::ConsumePrefix(&output, "xml:")) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--gtest_output of a pcomm_test is xml:FILE, not ", Quoted(output)));
  }
  std::ofstream file{std::string(output)};
  if (file << ToJunitXml(session.verdicts()) << std::flush) {
    return absl::OkStatus();
  }
  return SystemError(absl::StrCat("write ", Quoted(output)));
}

int RunTestsInRanks(std::vector<std::string> arguments) {
  const std::string output = GTEST_FLAG_GET(output);
  const std::set<std::string> tests = SelectedTests();
  // These have done their work, or are about this process alone.
  for (const char* variable :
       {"GTEST_SHARD_INDEX", "GTEST_SHARD_STATUS_FILE", "GTEST_TOTAL_SHARDS",
        "TEST_PREMATURE_EXIT_FILE"}) {
    unsetenv(variable);
  }
  if (GTEST_FLAG_GET(random_seed) == 0) {
    // The ranks must shuffle alike, and would each take a seed from the clock.
    constexpr int kMaxSeed = 99999;
    arguments.push_back(
        absl::StrCat("--gtest_random_seed=", 1 + RandomBits() % kMaxSeed));
  }

  SetTestDeadline();
  Session session(std::move(arguments));
  const int repeat = GTEST_FLAG_GET(repeat);  // Negative: until a failure.
  for (int round = 0;
       repeat < 0 ? session.Count(Result::kFailed) == 0 : round < repeat;
       ++round) {
    if (tests.empty() || !session.Run(tests)) break;
  }
  PrintSummary(session);
  const absl::Status written = WriteXml(output, session);
  if (!written.ok()) absl::FPrintF(stderr, "pcomm: %s\n", written.message());
  return written.ok() && session.Count(Result::kFailed) == 0 ? 0 : 1;
}

}  // namespace
}  // namespace pcomm::internal

int main(int argc, char** argv) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  testing::InitGoogleMock(&argc, argv);
  if (GTEST_FLAG_GET(list_tests)) return RUN_ALL_TESTS();
  auto journal = pcomm::internal::Journal::Inherit();
  return journal.has_value() || pcomm::launch::IsRank()
             ? pcomm::internal::RunTestsAsRank(std::move(journal))
             : pcomm::internal::RunTestsInRanks(std::move(arguments));
}
